/** A Python float with an integral value, which prints as `4.0`. */
export class IntegralFloat {
  readonly value: number;

  constructor(value: number) {
    this.value = value;
  }
}

export type Literal = null | boolean | number | bigint | IntegralFloat;

export function isLiteral(value: unknown): value is Literal {
  return value === null || value instanceof IntegralFloat || ['boolean', 'number', 'bigint'].includes(typeof value);
}

/** Returns the value of a Python number token, or undefined for an imaginary number or an overflowing float. */
export function parsePythonNumber(source: string): Literal | undefined {
  const digits = source.replaceAll('_', '');
  const value = Number(digits);
  if (/^(\d+|0x[\da-f]+|0o[0-7]+|0b[01]+)$/i.test(digits)) return Number.isSafeInteger(value) ? value : BigInt(digits);
  if (!Number.isFinite(value)) return undefined;
  return Number.isInteger(value) ? new IntegralFloat(value) : value;
}

export function negateLiteral(value: unknown): Literal | undefined {
  if (value instanceof IntegralFloat) return new IntegralFloat(-value.value);
  return typeof value === 'number' || typeof value === 'bigint' ? -value : undefined;
}

/** Python uses exponent notation below 1e-4 and from 1e16, with at least two exponent digits. */
function formatPythonFloat(value: number): string {
  const magnitude = Math.abs(value);
  if (magnitude !== 0 && (magnitude < 1e-4 || magnitude >= 1e16))
    return value.toExponential().replace(/(?<=e[+-])\d$/, '0$&');
  return Number.isInteger(value) ? `${Object.is(value, -0) ? '-0' : value}.0` : String(value);
}

/** Returns the result of Python's `str(value)` or JavaScript's `String(value)`. */
export function formatLiteral(value: Literal, isPython: boolean): string {
  if (value instanceof IntegralFloat) return formatPythonFloat(value.value);
  if (!isPython) return String(value);
  if (value === null) return 'None';
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  return typeof value === 'number' && !Number.isInteger(value) ? formatPythonFloat(value) : String(value);
}
