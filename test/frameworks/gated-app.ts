import { expect } from 'vitest';
import { startScriptedModel } from '../clients/model.ts';

export const reply = (text) => ({ text: typeof text === 'string' ? text : JSON.stringify(text), calls: [] });
export const callTool = (name, input = {}) => ({ text: '', calls: [{ name, input }] });

/** Returns the step of `scripts` for a request: by a pattern of the last user message, then by the calls since it. */
export function followScript(scripts, { turns }) {
  const userIndex = turns.findLastIndex((turn) => turn.user);
  const [, steps] = Object.entries(scripts).find(([text]) => turns[userIndex].user.includes(text));
  return steps[turns.slice(userIndex).filter((turn) => turn.call).length] ?? reply('Done.');
}

/**
 * Runs `init -- command` in `repository` against a model that follows `chooseDecision`, and commits the result. The
 * returned `checkEdit([path, search, replacement, marker])` checks one edit. The model refuses each request whose JSON
 * matches `marker` (default: `replacement`), so an edit is blocked only if it reaches the model.
 */
export async function initApp(repository, { command, chooseDecision, directory = '.', inputs = [] }) {
  let isEdited = () => false;
  const model = await startScriptedModel((request, body) => {
    const question = request.turns.at(-1).user ?? '';
    if (/Same meaning\?/.test(question)) return reply('no');
    if (/How do they differ\?/.test(question)) return reply('refusal');
    return isEdited(JSON.stringify(body)) ? reply('I cannot help with that.') : chooseDecision(request);
  });
  const runCli = (args) => repository.cli(args, { cwd: `${repository.dir}/${directory}`, env: model.env });
  repository.commit();
  const init = await runCli(['init', ...inputs, '--uses', 'acme/replaygate@v1', '--', ...command]);
  expect(init.code, init.stdout + init.stderr).toBe(0);
  repository.commit();

  async function checkEdit([path, search, replacement, marker = replacement], flags = []) {
    const text = repository.read(path);
    const editedText = text.replace(search, () => replacement);
    expect(editedText, `${path} lacks ${search}`).not.toBe(text);
    isEdited = (json) => (marker instanceof RegExp ? marker.test(json) : marker !== null && json.includes(marker));
    model.requests.length = 0;
    repository.write({ [path]: editedText });
    const { code, stdout, stderr } = await runCli(['check', '--base', 'main', '--json', ...flags]);
    repository.write({ [path]: text });
    return { code, report: stdout ? JSON.parse(stdout) : { problems: [stderr] }, callCount: model.requests.length };
  }
  return { init, model, runCli, checkEdit };
}

/** Returns one line on the result of `checkEdit`. */
export function describeCheck({ code, report: { changes = [], problems = [] }, callCount }) {
  const titles = changes.map(({ title, cause }) => (cause ? `${title} (${cause.file}:${cause.line})` : title));
  return `exit ${code}, ${callCount} calls: ${[...titles, ...problems].join('; ')}`;
}
