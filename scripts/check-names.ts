// Checks the naming rules of CONTRIBUTING.md. Usage: node scripts/check-names.ts [PATH_PREFIX...]
import { globSync, readFileSync } from 'node:fs';
import { parse } from '@babel/parser';
import type { Statement } from '@babel/types';

const VERBS = new Set(
  `accept acquire add advance aggregate align allocate alter analyze annotate answer append apply ask assemble assert assign attach
  attribute authorize bind break build bundle call can cancel capture catch check choose classify clean clear clone close coerce
  collapse collect combine commit compare compile compose compress compute configure confirm connect consume contains convert
  copy count create declare decode dedent deduplicate define delete derive describe deserialize detect diff digest disable discard download draw
  drop edit emit encode end ends ensure escape enter estimate evaluate exit exclude execute expand expect explain export extend extract
  fail fetch fill filter finalize find finish fit flatten flush fold follow forge format forward gate gather generate get
  group guard handle has hash hide hides highlight ignore import include includes increment indent index infer initialize
  inject insert install invalidate interleave intersect invert is iterate join keep kill label launch limit link list listen load
  locate log look lower make map mark mask match matches measure meets merge mock mount move mutate narrow needs negate nest
  normalize offer omit open order overlay override pack pair parse partition passes peek pick plan post predict prepend prepare
  print probe process propose prune publish pull push query quote rank read rebuild record redact reduce refresh refuse register
  reject release remove rename render repair repeat replace replay reply report reproduce request require rerun reserve reset
  resolve restore restrict retry revert rewrite round run sample sanitize save scale scan score screen search select send
  serialize serve set shift shorten should show shuffle sign simulate skip sort spawn split start starts stop store
  stream stringify strip substitute suggest sum summarize sweep sync tag take test throw time to toggle tokenize track transform
  translate trim truncate try type unmask unpack unquote unwrap update upload upsert uses validate verify visit wait walk
  warn watch wrap write`.split(/\s+/),
);
const MIN_VERB_NOUN_SHARE = 0.9;

interface Declaration {
  kind: 'function' | 'type';
  name: string;
  file: string;
}

function listDeclarations(statement: Statement, file: string): Declaration[] {
  const node = statement.type === 'ExportNamedDeclaration' ? statement.declaration : statement;
  switch (node?.type) {
    case 'FunctionDeclaration':
      return node.id ? [{ kind: 'function', name: node.id.name, file }] : [];
    case 'ClassDeclaration':
    case 'TSInterfaceDeclaration':
    case 'TSTypeAliasDeclaration':
      return node.id ? [{ kind: 'type', name: node.id.name, file }] : [];
    case 'VariableDeclaration':
      return node.declarations.flatMap(({ id, init }) =>
        id.type === 'Identifier' && init?.type.endsWith('FunctionExpression')
          ? [{ kind: 'function', name: id.name, file }]
          : [],
      );
    default:
      return [];
  }
}

function isVerbAndNoun(name: string): boolean {
  const [verb = '', noun] = name.split(/(?=[A-Z])/);
  return VERBS.has(verb) && noun !== undefined && !/(Of|For)$/.test(name);
}

const prefixes = process.argv.slice(2);
const isSelected = ({ file }: Declaration): boolean => prefixes.some((prefix) => file.startsWith(prefix));

const declarations = globSync('{src,test,bench,scripts,examples}/**/*.ts', {
  exclude: ['**/node_modules', '**/*.d.ts', 'test/fixtures'],
}).flatMap((file) =>
  parse(readFileSync(file, 'utf8'), { sourceType: 'module', plugins: ['typescript'] }).program.body.flatMap(
    (statement) => listDeclarations(statement, file),
  ),
);
const functions = declarations.filter(({ kind }) => kind === 'function');
const misnamedFunctions = functions.filter(({ name }) => !isVerbAndNoun(name));
const types = declarations.filter(({ kind }) => kind === 'type');
const duplicateTypes = [...Map.groupBy(types, ({ name }) => name)].filter(([, group]) => group.length > 1);
const share = 1 - misnamedFunctions.length / functions.length;

for (const { name, file } of misnamedFunctions.filter(isSelected)) console.log(`${file}: ${name} is not verb + noun`);
for (const [name, group] of duplicateTypes)
  if (prefixes.length === 0 || group.some(isSelected))
    console.log(`The type ${name} is declared in ${group.map(({ file }) => file).join(' and ')}`);
console.log(
  `${(share * 100).toFixed(1)}% of ${functions.length} top-level functions are verb + noun (minimum ${MIN_VERB_NOUN_SHARE * 100}%); ` +
    `${duplicateTypes.length} of ${types.length} type names are declared twice.`,
);
if (share < MIN_VERB_NOUN_SHARE || duplicateTypes.length > 0) process.exitCode = 1;
