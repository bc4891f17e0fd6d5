/** The kinds of sensitive value, each with its singular and plural label. */
export const SENSITIVE_KINDS = {
  secret: ['key or password', 'keys and passwords'],
  name: ['name', 'names'],
  email: ['email address', 'email addresses'],
  phone: ['phone number', 'phone numbers'],
  card: ['card number', 'card numbers'],
  birth: ['birth date', 'birth dates'],
  address: ['address line', 'address lines'],
  identity: ['identity or account number', 'identity and account numbers'],
  key: ['value of your keys', 'values of your keys'],
  pattern: ['match of your patterns', 'matches of your patterns'],
} as const;

export type SensitiveKind = keyof typeof SENSITIVE_KINDS;

export interface SensitiveValue {
  /** `kept` is a value that the user exempts. */
  kind: SensitiveKind | 'kept';
  value: string;
  /** The key under which the value was found. */
  key?: string;
}
