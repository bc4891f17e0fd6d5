import { stringifyCanonicalJson } from '../../util/json.ts';
import { decodeNestedJson, type JsonField, toNonEmptyString } from '../../util/json-access.ts';
import { createToolResult } from '../../wire/content-blocks.ts';
import { catchUnreplayable, type LoggedToolCall, type ToolTurn } from '../../wire/logged-call.ts';
import { isMessage, readTurns } from '../../wire/messages.ts';
import type { SpanOperation } from './span.ts';

/** Returns the first of a span's `inputs` or `outputs` that was logged. */
export const findLogged = (values: JsonField[]) => values.find((value) => value !== undefined && value !== null);

const createArgumentsKey = (name: JsonField, input: JsonField) =>
  stringifyCanonicalJson([name, decodeNestedJson(input) ?? {}]);

/** The tool spans of one trace, by tool name and either call id or arguments. */
export class ToolSpanIndex {
  private readonly spansByKey = new Map<string, SpanOperation[]>();
  private readonly consumed = new Set<SpanOperation>();

  /** @param operations in start order */
  constructor(operations: SpanOperation[]) {
    for (const operation of operations) {
      const { kind, toolName, toolCallId, inputs, outputs } = operation.fields;
      if (kind !== 'tool' || operation.span.isFailed || findLogged(outputs) === undefined) continue;
      const id = toNonEmptyString(toolCallId);
      for (const key of [
        createArgumentsKey(toolName, findLogged(inputs)),
        ...(id ? [stringifyCanonicalJson([toolName, id])] : []),
      ]) {
        if (!this.spansByKey.get(key)?.push(operation)) this.spansByKey.set(key, [operation]);
      }
    }
  }

  private findSpans({ id, name, arguments: input }: LoggedToolCall): SpanOperation[] {
    return (
      this.spansByKey.get(stringifyCanonicalJson([name, id])) ??
      this.spansByKey.get(createArgumentsKey(name, input)) ??
      []
    );
  }

  /** Returns the earliest span for `call` that no previous invocation returned, since calls may repeat. */
  consumeSpan(call: LoggedToolCall): SpanOperation | undefined {
    const operation = this.findSpans(call).find((candidate) => !this.consumed.has(candidate));
    if (operation) this.consumed.add(operation);
    return operation;
  }

  /** Returns the result of `call` from its last span. The result of a conversation's last call is in no later input. */
  findLastResult(call: LoggedToolCall): ToolTurn | undefined {
    const { id, name } = call;
    const output = findLogged(this.findSpans(call).at(-1)?.fields.outputs ?? []);
    if (output === undefined) return undefined;
    // A LangChain tool returns a whole message.
    const turn = catchUnreplayable(
      () => (isMessage(output) && readTurns(output)[0]) || createToolResult(id, name, output),
    );
    return 'role' in turn && turn.role === 'tool' ? { ...turn, id, name } : undefined;
  }
}
