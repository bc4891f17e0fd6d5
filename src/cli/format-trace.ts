import type { TraceDetails } from '../commands/suite/list.ts';
import type { Expectation, Label } from '../trace/annotations.ts';
import { getContentText, getDecisionId, type Message, type RecordedCall } from '../trace/types.ts';
import { stringifyJson } from '../util/json.ts';
import { formatTable } from '../util/terminal.ts';
import { truncateText } from '../util/text.ts';

export function formatExpectation({ tool, arguments: values, not }: Expectation): string {
  return `${not ? 'does not call' : 'calls'} ${tool}${values ? ` with ${stringifyJson(values)}` : ''}`;
}

const indentText = (text: string): string => text.replace(/^/gm, '    ');

function formatMessage(
  message: Message,
  recordedCall: RecordedCall | undefined,
  expectations: Label['expect'],
  maxLength: number,
): string[] {
  if (message.role !== 'assistant')
    return [message.role, indentText(truncateText(getContentText(message.content), maxLength))];
  const expectation = recordedCall && expectations?.[getDecisionId(recordedCall)];
  const agent = recordedCall?.call.binding?.agent;
  const heading = recordedCall && agent ? `${getDecisionId(recordedCall)} ${agent}` : 'assistant (not replayed)';
  return [
    message.ending ? `${heading} (${message.ending})` : heading,
    ...(message.text ? [indentText(truncateText(message.text, maxLength))] : []),
    ...message.calls.flatMap(({ name, arguments: values, response, isError }) => [
      indentText(`→ ${name} ${truncateText(values, maxLength)}`),
      ...(response === undefined
        ? []
        : [indentText(`← ${isError ? 'error: ' : ''}${truncateText(getContentText(response), maxLength)}`)]),
    ]),
    ...(expectation ? [indentText(`Expected: ${formatExpectation(expectation)}`)] : []),
  ];
}

/** Returns the lines of `suite show`, with each text truncated to `maxLength` characters. */
export function formatTrace({ summary, conversations, callsByMessage }: TraceDetails, maxLength: number): string[] {
  const { from, at, commit } = summary.captured;
  const models = new Set(
    callsByMessage.values().flatMap(({ call }) => [call.servedModel ?? call.setup.model ?? []].flat()),
  );
  const fields = {
    Trace: `${summary.id}, ${summary.status}`,
    Captured: `${at} from ${from}${commit ? ` at ${commit.slice(0, 7)}` : ''}`,
    Model: [...models].join(', '),
    Tags: summary.tags.join(', '),
    Note: summary.failure?.note,
    Link: summary.failure?.link,
  };
  return [
    formatTable(Object.entries(fields).flatMap(([name, value]) => (value ? [[name, value]] : []))),
    ...conversations.flatMap((messages, index) => [
      conversations.length > 1 ? `\nConversation ${index}` : '',
      messages
        .flatMap((message) => formatMessage(message, callsByMessage.get(message), summary.expect, maxLength))
        .join('\n'),
    ]),
  ];
}

/** Returns the output of `suite show --json`, in which each decision has its id and agent. */
export function buildTraceJson({ summary, metadata, conversations, callsByMessage }: TraceDetails): object {
  const addDecisionId = (message: Message): object => {
    const recordedCall = callsByMessage.get(message);
    if (!recordedCall) return message;
    return { id: getDecisionId(recordedCall), agent: recordedCall.call.binding?.agent, ...message, by: undefined };
  };
  return { ...summary, metadata, conversations: conversations.map((messages) => messages.map(addDecisionId)) };
}
