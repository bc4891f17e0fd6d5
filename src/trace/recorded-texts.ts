import type { Binding } from './types.ts';

/** Text that a binding keeps as recorded: a variable's value, or text outside the prompt's template. */
export type RecordedText = { text: string } & (
  | { kind: 'variable'; variable: string }
  | { kind: 'side'; side: 'before' | 'after' | 'system' }
);

export function listRecordedTexts({ vars, values, later, before, after, ownSystem }: Binding): RecordedText[] {
  const variables = [vars, values, ...Object.values(later ?? {})].flatMap((entries) => Object.entries(entries ?? {}));
  const sides = [
    ['before', before],
    ['after', after],
    ['system', ownSystem],
  ] as const;
  return [
    ...variables.flatMap(([variable, text]) =>
      typeof text === 'string' ? { kind: 'variable' as const, variable, text } : [],
    ),
    ...sides.flatMap(([side, text]) => (text ? { kind: 'side' as const, side, text } : [])),
  ];
}
