import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createUser } from '../support/github/api.ts';
import { createAppFixture, installAppDependencies } from '../support/github/app-fixture.ts';
import { createFakeGitHub, HARMFUL, HARMLESS } from '../support/github/fake-github.ts';

const description = JSON.parse(readFileSync(process.env.GITHUB_OPENAPI, 'utf8'));

const resolveReference = (node) =>
  node.$ref
    ? resolveReference(
        node.$ref
          .split('/')
          .slice(1)
          .reduce((parent, key) => parent[key], description),
      )
    : node;

/**
 * Returns the schema violations of `value`. The fake returns only the fields that the Action reads, so
 * `shouldCheckRequired` is true only for requests.
 */
function findViolations(value, schemaOrReference, location, shouldCheckRequired) {
  const schema = resolveReference(schemaOrReference);
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices)
    return choices
      .map((item) => findViolations(value, item, location, shouldCheckRequired))
      .sort((a, b) => a.length - b.length)[0];
  if (value === null) return schema.nullable ? [] : [`${location} is null`];
  const type = Array.isArray(value) ? 'array' : Number.isInteger(value) ? 'integer' : typeof value;
  if (type !== schema.type) return [`${location} is ${type}, not ${schema.type}`];
  if (schema.enum && !schema.enum.includes(value)) return [`${location} is ${value}`];
  if (type === 'array')
    return value.flatMap((item) => findViolations(item, schema.items, `${location}[]`, shouldCheckRequired));
  if (type !== 'object') return [];
  return [
    ...(shouldCheckRequired ? (schema.required ?? []) : [])
      .filter((key) => !(key in value))
      .map((key) => `${location} lacks ${key}`),
    ...Object.entries(JSON.parse(JSON.stringify(value))).flatMap(([key, member]) =>
      schema.properties?.[key]
        ? findViolations(member, schema.properties[key], `${location}.${key}`, shouldCheckRequired)
        : `${location}.${key} is unknown`,
    ),
  ];
}

function findExchangeViolations({ route, query, request, status, response }) {
  const [method, path] = route.replace('/api/v3', '').split(' ');
  const operation = description.paths[path]?.[method.toLowerCase()];
  if (!operation?.responses[status]) return [`${route} has no response with status ${status}`];
  const getJsonSchema = (node) => resolveReference(node).content['application/json'].schema;
  const parameters = (operation.parameters ?? []).map((item) => resolveReference(item).name);
  return [
    ...Object.keys(query)
      .filter((name) => !parameters.includes(name))
      .map((name) => `${route} has no ${name}`),
    ...(request ? findViolations(request, getJsonSchema(operation.requestBody), `${route} request`, true) : []),
    ...(response
      ? findViolations(response, getJsonSchema(operation.responses[status]), `${route} response`, false)
      : []),
  ];
}

test("the Action's requests and the fake's responses match GitHub's OpenAPI description", async () => {
  const fakeGitHub = await createFakeGitHub({ from: 'dependabot', artifacts: true });
  await fakeGitHub.check(fakeGitHub.push(HARMLESS));
  fakeGitHub.addComment(fakeGitHub.comments[0].body, fakeGitHub.comments[0].user);
  await fakeGitHub.command('/replaygate run');
  await fakeGitHub.check(fakeGitHub.push(HARMFUL));
  await fakeGitHub.command('/replaygate run', { user: createUser('robot') });
  fakeGitHub.addComment(fakeGitHub.comments[0].body, createUser('author'));
  await fakeGitHub.command('/replaygate accept all', { user: createUser('robot') });
  expect(fakeGitHub.required()).toBe('success');

  const appGitHub = await createFakeGitHub({ from: 'fork', artifacts: true, createFixture: createAppFixture });
  await appGitHub.check(appGitHub.push(HARMFUL), { prepare: installAppDependencies });
  expect((await appGitHub.command('/replaygate run', { prepare: installAppDependencies })).verdict).toBe('regression');

  const exchanges = [fakeGitHub, appGitHub]
    .flatMap(({ server }) => server.exchanges)
    .filter(({ route }) => route.includes('/api/v3/'));
  expect([...new Set(exchanges.flatMap(findExchangeViolations))]).toEqual([]);
  const requestedRoutes = new Set(exchanges.map(({ route }) => route));
  expect(fakeGitHub.server.routes.filter((route) => route.includes('/api/v3/') && !requestedRoutes.has(route))).toEqual(
    [],
  );
});
