import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { getInteractions, parseCassette } from '../../src/capture/formats/cassette.ts';
import { readRuns } from '../../src/capture/read-runs.ts';
import { listRecordedCalls } from '../../src/trace/types.ts';
import { stringifyJson, tryParseJson } from '../../src/util/json.ts';
import { startProvider, TARGETS } from '../support/providers/index.ts';
import { APIS } from '../support/providers/server.ts';
import { CORPUS_DIRECTORY, isCorpusMissing } from '../support/repository.ts';

/** Returns each run's requests, in order, as a replay with an unchanged config would send them. */
async function readReplayRequests(file) {
  const runs = [];
  for await (const { run } of readRuns([file])) if (run) runs.push(run);
  return runs.map((run) =>
    listRecordedCalls(run).map(({ call: { setup }, messages, messageIndex: index }) => {
      const { dialect, tools = [], params = {}, ...rest } = setup;
      return { ...rest, tools, params, paramsFrom: dialect, messages: messages.slice(0, index) };
    }),
  );
}

/** Returns the bodies of the successful requests, parsed without the importer. */
function readRecordedBodies(file) {
  return getInteractions(parseCassette(readFileSync(file, 'utf8'), file))
    .filter(({ response }) => response && Number(response.status?.code ?? response.status_code ?? 200) === 200)
    .map(({ request }) =>
      tryParseJson(
        request.parsed_body ? stringifyJson(request.parsed_body) : String(request.body?.string ?? request.body),
      ),
    )
    .filter(Boolean);
}

const CONVERSATION =
  /^(model|messages|input|contents|system|instructions|systemInstruction|tools|toolConfig|tool_choice)$/;
/** The deliberate differences of docs/providers.md. */
const DELIVERY =
  /^(stream|stream_options|targetIndex|store|include|previous_response_id|additionalModelResponseFieldPaths)$/;

function extractParameters({ generationConfig, inferenceConfig, ...body }) {
  const all = Object.entries({ ...body, ...generationConfig, ...inferenceConfig });
  return Object.fromEntries(all.filter(([name]) => !CONVERSATION.test(name) && !DELIVERY.test(name)));
}

const wire = join(CORPUS_DIRECTORY, 'wire');
const cassetteNames = isCorpusMissing
  ? []
  : readdirSync(wire).filter((name) => /tool|signature|converse|responses-(stream\.|prev)/.test(name));

describe.skipIf(isCorpusMissing)('real exchanges', () => {
  it.each(cassetteNames)('%s is rebuilt to mean what was recorded', async (name) => {
    const requests = (await readReplayRequests(join(wire, name))).flat();
    const bodies = readRecordedBodies(join(wire, name));
    expect(requests.length).toBe(bodies.length);
    expect(requests.length).toBeGreaterThan(0);
    for (const [index, request] of requests.entries()) {
      const provider = await startProvider(TARGETS.find(({ dialect }) => dialect === request.paramsFrom));
      await provider.drawSample(request);
      const recorded = APIS[request.paramsFrom].read({ model: request.model, ...bodies[index] }, () => {});
      // The history that the provider kept is now sent in full, before what was recorded.
      if (bodies[index].previous_response_id) {
        const storedTurns = provider.getLastRequest().meaning.turns.slice(0, -recorded.turns.length);
        expect(storedTurns.length).toBeGreaterThan(1);
        recorded.turns.unshift(...storedTurns);
      }
      expect.soft(provider.getLastRequest().meaning).toEqual(recorded);
      expect.soft(extractParameters(provider.getLastRequest().body)).toEqual(extractParameters(bodies[index]));
    }
  });

  it.each(cassetteNames)('%s means the same at every other provider', async (name) => {
    const providers = await Promise.all(TARGETS.map((target) => startProvider(target)));
    for (const request of (await readReplayRequests(join(wire, name))).flat()) {
      const foreign = providers.filter((_, targetIndex) => TARGETS[targetIndex].dialect !== request.paramsFrom);
      for (const provider of foreign) await provider.drawSample({ ...request, model: provider.buildRequest().model });
      // Bedrock receives tool calls as text if no tool is declared.
      const comparable = foreign.filter(({ endpoint }) => endpoint.provider !== 'bedrock' || request.tools.length > 0);
      const [first, ...others] = comparable.map((provider) => provider.getLastRequest().meaning);
      for (const meaning of others) expect.soft(meaning).toEqual(first);
    }
  });
});
