import type { Message, RecordedCall, Run } from '../../trace/types.ts';
import type { CapturedRequest } from '../types.ts';

function omitModelCall(message: Message): Message {
  if (message.role !== 'assistant') return message;
  const { by: _call, ...rest } = message;
  return rest;
}

export function getRecordedRequest({ call, messages, messageIndex }: RecordedCall<Run>): CapturedRequest {
  return { settings: call.setup, messages: messages.slice(0, messageIndex).map(omitModelCall) };
}
