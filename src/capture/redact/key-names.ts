import type { SensitiveKind } from './sensitive-value.ts';
import { foldToken } from './tokens.ts';

export const PERSON_NOUNS =
  'customer|user|passenger|patient|guest|client|contact|member|employee|recipient|sender|person|traveller|traveler|' +
  'holder|cardholder|owner|buyer|applicant|candidate|student|payee|beneficiary|driver|caller|attendee';

const ENGLISH_KEYS = {
  secret:
    'pass_?(?:word|wd|phrase|code)|pwd|pw|secret|credential|cookie|authorization|pin(?:_?(?:code|number))?|cvv|cvc|otp|' +
    '(?:api|secret|private|access|account|signing|encryption|master|subscription|ssh|hmac|aes)_?key(?:_base)?|' +
    '(?:access|refresh|auth|id|api|bearer|session|bot)_?token|(?:pg|db)pass(?:word)?|^pass|(?:security|recovery)_code|' +
    '(?:db|database|smtp|mail|ftp|admin|root|user|redis|mysql|pg|postgres|mongo|proxy|ldap|auth|wifi)_pass',
  name: `(?:first|last|middle|given|family|full|maiden|legal|sur|fore|nick)_?name|(?:${PERSON_NOUNS})_name`,
  email: 'e_?mail(?:_?address)?',
  phone: '(?:phone|telephone|tel|mobile|cell|fax|whatsapp)(?:_?(?:number|no))?|msisdn',
  card: '(?:card|cc)_?(?:number|num|no)|pan',
  birth: 'dob|born|birth_?(?:date|day)|date_?of_?birth',
  address: 'address(?:_?line)?_?\\d?|street(?:_?(?:name|\\d))?|house_?number|zip(?:_?code)?|post(?:al)?_?code',
  identity:
    'ssn|iban|national_id|tax_id|social_security(?:_number)?|passport(?:_(?:number|no|id))?|' +
    '(?:account|routing|licen[cs]e)_(?:number|no)',
};

/** German, Spanish, French, Italian, Portuguese, Dutch, Polish and Russian keys, in the form of `normalizeKey`. */
const TRANSLATED_KEYS: Record<string, string> = {
  secret:
    'passwort|kennwort|geheimzahl|contrasena|clave_(?:de_)?acceso|mot_?de_?passe|senha|wachtwoord|has[lł]o|пароль',
  name:
    '(?:vor|nach|familien|geburts|kunden)name|apellido(?:_[pm]aterno)?|nombre_completo|prenom|nom_de_famille|' +
    'nom_complet|cognome|sobrenome|nome_completo|(?:voor|achter)naam|imie|nazwisko|фамилия|отчество|фио',
  email: 'correo(?:_electronico)?|courriel|e_?mail_?adres',
  phone: 'tele[f]o+n[eo]?(?:_?nummer|u)?|(?:handy|ruf|mobil)nummer|handy|movil|celular|cellulare|телефона?',
  card: '(?:kredit)?kartennummer|numero_(?:de_)?(?:tarjeta|carte|carta|cartao)|номер_карты',
  birth:
    'geburts(?:datum|tag)|fecha_(?:de_)?nacimiento|date_(?:de_)?naissance|data_(?:d[ei]_)?nasci(?:ta|mento)|' +
    'geboortedatum|data_urodzenia|дата_рождения',
  address:
    '(?:liefer|rechnungs)?adresse|anschrift|stra(?:ss|ß)e|hausnummer|plz|postleitzahl|direccion|domicilio|calle|' +
    'codigo_postal|code_postal|indirizzo|endereco|adres|адрес',
  identity:
    '(?:konto|ausweis|pass|steuer|sozialversicherungs|rekening)nummer|steuer_id|dni|nif|curp|cpf|pesel|bsn|pasaporte|' +
    'passeport|numero_(?:de_)?(?:cuenta|compte)|codice_fiscale|паспорт|снилс',
};

/** Chinese, Japanese and Korean keys, which have no word separator before them. */
const UNSPACED_KEYS: Record<string, string> = {
  secret: '密码|密碼|パスワード|暗証番号|비밀번호',
  name: '姓名|氏名|^姓|성명',
  phone: '电话(?:号码)?|電話(?:番号)?|手机号?码?|전화번호',
  birth: '出生日期|生日|生年月日|생년월일',
  address: '(?:^|收货|家庭)地址|住所|^주소',
  identity: '身份证号?码?|护照号码?|口座番号|주민등록번호',
};

/** Each pattern matches the last words of a key, so `billingAddress` and `X-Api-Key` count. */
const PERSONAL_KEYS = Object.entries(ENGLISH_KEYS).map(([kind, words]) => ({
  kind: kind as SensitiveKind,
  pattern: new RegExp(
    `(?:(?:^|_)(?:${words}|${TRANSLATED_KEYS[kind]})(?:e?s)?|${UNSPACED_KEYS[kind]?.normalize('NFD') ?? '(?!)'})$`,
  ),
}));

const NOT_PERSONAL =
  /^(?:is|has|use|send|prior|pre|num|number_of|total)_|(?:ip|mac|web|url|server|host|memory|contract)_add?resse?$/;
const PRESERVED_KEY =
  /(?:^|_)(?:amount|betrag|monto|importe|montant|sum|total|price|cost|fee|balance|quantity|qty|count|cents|sku|(?:order|product|item|invoice)(?:_id|_number)?)s?$/;

/** Converts `key` to snake case without diacritics. */
export function normalizeKey(key: string): string {
  return foldToken(key.replace(/(?<=[a-z])(?=[A-Z])/g, '_').replace(/[\s.-]+/g, '_'));
}

export function classifyKey(normalizedKey: string): SensitiveKind | undefined {
  if (NOT_PERSONAL.test(normalizedKey)) return undefined;
  return PERSONAL_KEYS.find(({ pattern }) => pattern.test(normalizedKey))?.kind;
}

/** Whether `key` names an amount, a count, or an order or product id. */
export function isPreservedKey(key: string): boolean {
  return PRESERVED_KEY.test(normalizeKey(key.slice(-40)));
}
