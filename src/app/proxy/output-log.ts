import { type Decision, getDecisionId, type RecordedCall } from '../../trace/types.ts';
import { omitUndefined } from '../../util/json-access.ts';
import { computeHash } from '../../util/text.ts';
import {
  type AssistantTurn,
  type LoggedRequest,
  type LoggedTurn,
  UnreplayableLogError,
} from '../../wire/logged-call.ts';
import { getMessageKey } from '../alignment/messages.ts';
import { getItemId, getResponseId } from './responses.ts';

/** An output that the proxy sent. */
export interface SentOutput {
  id: string;
  turn: AssistantTurn;
  /** Absent for a placeholder. */
  source?: {
    recordedCall: RecordedCall;
    /** The recorded decision under the arm's tool names, without the app's values. */
    decision: Decision;
  };
}

const MAX_OUTPUTS_PER_KEY = 8;

/** Remembers the outputs of one run, as a provider does, and recognizes them in later requests. */
export class OutputLog {
  private readonly sendCounts = new Map<string, number>();
  /** By the id of a tool call or of an item. */
  private readonly outputsById = new Map<string | undefined, SentOutput>();
  /** The latest outputs with each content. */
  private readonly outputsByKey = new Map<string, SentOutput[]>();
  /** By the id of a response, or of a conversation that the provider stores. */
  private readonly historiesById = new Map<string, Pick<LoggedRequest, 'input' | 'systemFromMessages'>>();

  /** Logs `decision` as the answer to `request`. Its ids derive from the trace, the step and the number of uses. */
  addOutput(decision: Decision, request?: LoggedRequest, source?: SentOutput['source']): SentOutput {
    const decisionId = source ? getDecisionId(source.recordedCall) : '';
    const sendCount = (this.sendCounts.get(decisionId) ?? 0) + 1;
    this.sendCounts.set(decisionId, sendCount);
    const id = computeHash(decisionId, String(sendCount)).slice(0, 24);
    const calls = decision.calls.map((call, index) => ({ ...call, id: `call_${id}_${index}` }));
    const output: SentOutput = { id, turn: { role: 'assistant', ...decision, calls }, source };
    for (const itemId of [getItemId(id), ...calls.flatMap((call, index) => [call.id, getItemId(id, index)])])
      this.outputsById.set(itemId, output);
    const key = getMessageKey(output.turn);
    this.outputsByKey.set(key, [output, ...(this.outputsByKey.get(key) ?? [])].slice(0, MAX_OUTPUTS_PER_KEY));
    if (request?.setup.dialect === 'openai-responses') {
      const history = { input: [...request.input, output.turn], systemFromMessages: request.systemFromMessages };
      for (const historyId of [getResponseId(id), request.conversationId])
        if (historyId) this.historiesById.set(historyId, history);
    }
    return output;
  }

  /** Returns the outputs that `turn` may be. Only a tool call's id identifies one exactly. */
  findOutputs(turn: AssistantTurn): SentOutput[] {
    const output = this.outputsById.get(turn.calls[0]?.id);
    return output ? [output] : (this.outputsByKey.get(getMessageKey(turn)) ?? []);
  }

  /** Returns `request` with the history and the items that it refers to by id. */
  expandRequest(request: LoggedRequest): LoggedRequest {
    const history = this.historiesById.get(request.previousId ?? request.conversationId ?? '');
    if (request.previousId && !history)
      throw new UnreplayableLogError('`previous_response_id` is not a response of this run');
    const resolveReference = (turn: LoggedTurn): LoggedTurn =>
      (turn.role === 'assistant' && this.outputsById.get(turn.referencedItemId)?.turn) || turn;
    const inheritedSystem = request.systemFromMessages === undefined ? history?.systemFromMessages : undefined;
    const system = inheritedSystem
      ? [request.setup.system, inheritedSystem].filter(Boolean).join('\n\n')
      : request.setup.system;
    return {
      ...request,
      setup: omitUndefined({ ...request.setup, system }),
      input: [...(history?.input ?? []), ...request.input.map(resolveReference)],
      systemFromMessages: request.systemFromMessages ?? inheritedSystem,
    };
  }
}
