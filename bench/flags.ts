export function exitWithUsageError(message: string): never {
  console.error(message);
  process.exit(2);
}

/** Returns `value` as an integer, or exits with code 2 if it is not one or is below `minimum`. */
export function parseIntegerFlag(flag: string, value: string, minimum?: number): number {
  const integer = Number(value);
  if (Number.isInteger(integer) && integer >= (minimum ?? -Infinity)) return integer;
  exitWithUsageError(
    `${flag} is "${value}". Expected an integer${minimum === undefined ? '' : ` of at least ${minimum}`}.`,
  );
}
