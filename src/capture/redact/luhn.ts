/** Whether `digits` has a valid Luhn checksum, as every payment card number does. */
export function passesLuhn(digits: string): boolean {
  const terms = [...digits].reverse().map((digit, index) => (index % 2 ? '0246813579'[Number(digit)] : digit));
  return terms.reduce((sum, term) => sum + Number(term), 0) % 10 === 0;
}
