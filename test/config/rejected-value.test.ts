import { expect, it } from 'vitest';
import { loadTestProject } from '../fixtures/prompts/harness.ts';

it.each([
  [{ provider: 'opnai' }, /"agents.desk.provider" must be .*; received "opnai"/],
  [{ model: 4 }, '"agents.desk.model" is not valid (expected string); received 4'],
  [{ params: ['temperature'] }, /received a list of length 1/],
  [{ 'response-format': 'xml' }, /received "xml"/],
  [{ 'base-url': 'localhost:8080/v1' }, 'received "localhost:8080/v1"'],
  [{ 'api-key-env': '$MY_KEY' }, 'received "$MY_KEY"'],
  [{ 'tool-choice': 'always' }, '"always" is not a valid tool choice'],
  [{ tools: [7] }, 'tool 1 is 7, expected a tool name or definition'],
  [{ tools: [{ description: 'Refund.' }] }, 'a mapping with the keys {description}'],
  [{ prompt: 42 }, '42 is not a valid prompt'],
  [{ prompt: 'prompts/a.md' }, '"prompts/a.md" looks like a path'],
  [{ prompt: [{ role: 'sytem', content: 'Hi' }] }, 'a message has the role "sytem"'],
  [{ prompt: [{ role: 'user' }] }, 'the "user" message has no "content"'],
  [{ prompt: [{ system: 'Hi' }] }, 'a mapping with the keys {system}, expected "role" and "content"'],
  [{ prompt: { join: [{ variable: 'a' }] } }, 'a mapping with the keys {variable} is not a valid item'],
])('names the rejected value of %j', async (agent, expected) => {
  await expect(loadTestProject(agent)).rejects.toThrow(expected);
});

it.each([
  [{ 'api-key-env': 'sk-placeholder-credential' }],
  [{ 'base-url': 'htps://user:placeholder-credential@example.test' }],
  [{ model: { key: 'placeholder-credential' } }],
])('does not print a possible credential in %j', async (agent) => {
  const { message } = await loadTestProject(agent).catch((error) => error);
  expect(message).toContain('received');
  expect(message).not.toContain('placeholder-credential');
});

it('truncates a long value', async () => {
  const { message } = await loadTestProject({ provider: 'x'.repeat(10_000) }).catch((error) => error);
  expect(message).toContain('received "xxx');
  expect(message.length).toBeLessThan(400);
});
