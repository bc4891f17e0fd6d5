// Runs the assistant on each scenario, concurrently.
import { streamAnswer } from './parcels.ts';

const SCENARIOS = [
  { message: 'Where is parcel P-17?', language: 'English' },
  { message: 'Please deliver P-42 in the evening.', language: 'French' },
];

const replies = await Promise.all(SCENARIOS.map(({ message, language }) => streamAnswer(message, language).text));
console.log(replies.join('\n'));
