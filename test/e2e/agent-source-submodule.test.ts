import { expect, test } from 'vitest';
import { createGatedRepository } from '../support/gated-repository.ts';
import { createRepository } from '../support/repository.ts';

const TOOL_SOURCE = '@tool\ndef get_order(order_id):\n    """Returns one order."""\n';

test.each([
  ["a tool's docstring", TOOL_SOURCE, { 'tools.py': TOOL_SOURCE.replace('one', 'any') }, 'undecided'],
  ['its README', TOOL_SOURCE, { 'README.md': 'Tools.\n' }, 'unaffected'],
  ['code that the agent does not use', 'PAGE_SIZE = 25\n', { 'tools.py': 'PAGE_SIZE = 50\n' }, 'unaffected'],
])('a submodule update that edits %s', async (_name, source, edit, expectedVerdict) => {
  const fixture = await createGatedRepository({ runs: 1 });
  const { repository } = fixture;
  const library = createRepository();
  library.commit({ 'tools.py': source });
  repository.git('-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', library.dir, 'library');
  fixture.merge();
  library.commit(edit);
  repository.git('-c', 'protocol.file.allow=always', 'submodule', 'update', '-q', '--remote');
  repository.commit();
  const { verdict, changes } = await fixture.check();
  expect(verdict).toBe(expectedVerdict);
  expect(changes.map(({ cause }) => cause.file)).toEqual(expectedVerdict === 'undecided' ? ['library'] : []);
});
