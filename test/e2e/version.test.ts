import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { createRepository } from '../support/repository.ts';

test("--version prints the package's version", async () => {
  expect(await createRepository({}).cli(['--version'])).toMatchObject({ code: 0, stdout: `${manifest.version}\n` });
});
