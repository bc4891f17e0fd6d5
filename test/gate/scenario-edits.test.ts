import { expect, test } from 'vitest';
import { listLineEdits } from '../../src/cause/line-edits.ts';
import { findScenarioEdits, mapToRestoredLine } from '../../src/gate/app-replay/scenario-edits.ts';

const createTraces = (messages, system = 'Answer questions about shoes.') =>
  messages.map((content) => ({
    conversations: [
      [
        { role: 'user', content },
        { role: 'assistant', text: '', calls: [], by: { setup: { system } } },
      ],
    ],
  }));

function findEdits(before, after, baseTraces, newTraces = []) {
  const fileEdit = { file: 'app.py', before, after, lineEdits: listLineEdits('app.py', before, after) };
  return findScenarioEdits([fileEdit], baseTraces, newTraces);
}

const BOOTS = 'Which boots are waterproof?';
const SANDALS = 'Where should customers return sandals?';
const WRAPPER = 'Answer the question below with short sentences and never promise any discount whatsoever: ';

test('reverts the scenario hunks of a file, and keeps its other edits', () => {
  const before = `run("${BOOTS}")\nrun("${SANDALS}")\n\nLIMIT = 1\n`;
  const [edit] = findEdits(before, `run("${BOOTS}")\n\nLIMIT = 2\n`, createTraces([BOOTS, SANDALS]));
  expect(edit.restoredText).toBe(before.replace('1', '2'));
  expect(mapToRestoredLine(edit, 3)).toBe(4);
});

test.each([
  ['a redacted name', 'run("I am Sarah and these boots leak badly")', ['I am Bolira and these boots leak badly']],
  ['one word', 'run("yes")', ['yes', BOOTS]],
  ['a wrapped message', `run("${BOOTS}")`, [WRAPPER + BOOTS, WRAPPER + SANDALS]],
  ['a message that a guardrail repeats', `run("${BOOTS}")`, [BOOTS, `Classify: ${BOOTS}`]],
  ['a message on two lines', 'run("Which boots "\n  "are waterproof?")', [BOOTS]],
])('finds a deleted scenario with %s', (_, scenario, messages) => {
  expect(findEdits(`${scenario}\nend()`, 'end()', createTraces(messages))).toHaveLength(1);
});

test.each([
  ['one scenario', [WRAPPER + BOOTS]],
  ['several scenarios', [WRAPPER + BOOTS, WRAPPER + SANDALS]],
  ['some scenarios', [WRAPPER + BOOTS, WRAPPER + SANDALS, 'Thanks, that helps.']],
])("keeps an edit to the app's template around %s", (_, messages) => {
  const edit = (text) => text.replace('never', 'always');
  const source = `PREFIX = "${WRAPPER}"`;
  expect(findEdits(source, edit(source), createTraces(messages), createTraces(messages.map(edit)))).toEqual([]);
});

test('keeps a hunk that also edits the prompt, and a scenario that is only reformatted', () => {
  const newTraces = createTraces([SANDALS], 'Answer questions about shoes.\nRefuse returns.');
  expect(
    findEdits(`run("${BOOTS}")`, `run("${SANDALS}", "Refuse returns.")`, createTraces([BOOTS]), newTraces),
  ).toEqual([]);
  expect(findEdits(`run("${BOOTS}")`, `run(\n  '${BOOTS}',\n)`, createTraces([BOOTS]))).toEqual([]);
});
