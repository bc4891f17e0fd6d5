const parseWordSet = (words: string): Set<string> => new Set(words.trim().split(/\s+/));

export const MONTHS = [
  ...parseWordSet('january february march april may june july august september october november december'),
];

/** Words that are also names, or parts of one. */
export const COMMON_WORDS = parseWordSet(`
  al amber an angel april art ash august autumn baker ball banks bar bell best bill bird bishop black bob bond book
  brown bush buy can carol case cash chance charity chase cherry child chip church city clay cliff close cook crystal
  da daisy dawn day de dean del di do drew du early east el faith field fields fine fisher ford fox frank free gates
  gene go gold good grace grant gray green grey guy hall hazel he heather hill holly hope house hunt hunter ice iris
  ivy jack jade jan jay joy june just key king knight la lake lane law le lee lily little long love low ma major man
  march mark mason max may me miles min more my new nick no noble north not olive page park parks pat pay pearl penny
  plan pool poppy porter post power price ray read reed rice rich river rob robin rock rose ruby rush sandy set sharp
  short sky small snow so son south spring star sterling stone street strong sue summer sun swift to total van victor
  violet von wade walker wall ward waters way weeks wells west white will winter wise wolf wood woods young`);

/** Words that appear in place of a name or a secret but are not sensitive: titles, role mailboxes and placeholders. */
export const IMPERSONAL_WORDS = parseWordSet(`
  a account accounts admin alerts and anonymous api billing bookings bot care contact customer default desk dev dr
  email empty example false finance first guest hello help hi hr info jobs jr last legal mail marketing me miss mr mrs
  ms n na name news nil no none noreply not notifications null of office ops order orders press privacy provided
  redacted refunds reply required returns root sales security service sr string support system team test the true
  undefined unknown user your`);

/** The words of an address that do not identify a location. */
export const STREET_WORDS = parseWordSet(`
  apartment apt ave avenue blvd boulevard box building circle court ct dr drive east floor highway lane ln north
  parkway pl place po rd road south square st ste street suite terrace unit way west`);
