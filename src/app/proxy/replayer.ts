import type { Redactor } from '../../capture/redact/redactor.ts';
import type { Renames } from '../../config/project.ts';
import {
  type Decision,
  getContentText,
  type Message,
  type RecordedCall,
  type RequestSettings,
  type Trace,
} from '../../trace/types.ts';
import { omitUndefined } from '../../util/json-access.ts';
import type { LoggedRequest } from '../../wire/logged-call.ts';
import { pairToolResults } from '../../wire/pair-tool-results.ts';
import { alignMessages, getMessageKey } from '../alignment/messages.ts';
import { conformOutput, createPlaceholderDecision, hasChangedSchema, renameDecision } from './adapt-decision.ts';
import { CallIndex } from './call-index.ts';
import { CaptureBuilder } from './capture-builder.ts';
import { OutputLog, type SentOutput } from './output-log.ts';
import { createLiveConverter } from './substitutions.ts';

export interface ReplayProxyOptions {
  /** The suite's redactor. Absent if `redact` is false. */
  redactor?: Redactor;
  /** The `renames` of each agent. One applies only where the request offers the new name. */
  renames?: Renames[];
}

const VALIDATION_ERROR =
  /validation|invalid (?:json |tool )?(?:input|arg|param)|field required|(?:missing|unexpected)\b.{0,40}\bargument/i;

/**
 * Returns `messages` with each output of the proxy in its recorded form.
 * @param outputs for each message, the outputs that it may be
 */
function restoreOutputs(
  messages: Message[],
  outputs: SentOutput[][],
  settings: RequestSettings,
  { messages: history, messageIndex }: RecordedCall,
): Message[] {
  const counterparts = alignMessages(messages, history.slice(0, messageIndex));
  return messages.map((message, index) => {
    const counterpart = counterparts[index];
    if (message.role !== 'assistant' || counterpart?.role !== 'assistant') return message;
    const [key, recordedKey] = [getMessageKey(message), getMessageKey(counterpart)];
    const output = outputs[index]?.find(
      ({ turn, source }) =>
        source && getMessageKey(turn) === key && getMessageKey(source.recordedCall.recorded) === recordedKey,
    );
    if (!output?.source) return message;
    const { decision, recordedCall } = output.source;
    const calls = decision.calls.map((call, callIndex) => {
      const liveCall = message.calls[callIndex];
      // The recorded arguments were written for the recorded schema, so their rejection is not the PR's behavior.
      const isRejected =
        VALIDATION_ERROR.test(getContentText(liveCall?.response ?? '')) &&
        hasChangedSchema(call.name, settings, recordedCall.call.setup);
      const { response, isError } = (isRejected ? counterpart.calls[callIndex] : liveCall) ?? {};
      return omitUndefined({ ...call, response, isError });
    });
    return { ...message, calls, text: message.text === output.turn.text ? decision.text : message.text };
  });
}

/** Answers the model requests of one run from the recordings. */
export class Replayer {
  readonly captureBuilder: CaptureBuilder;
  private readonly callIndex: CallIndex;
  private readonly outputLog = new OutputLog();
  private readonly renames: Renames[];

  constructor(traces: Trace[], { redactor, renames = [] }: ReplayProxyOptions) {
    this.captureBuilder = new CaptureBuilder(traces, redactor);
    this.callIndex = new CallIndex(traces);
    this.renames = renames;
  }

  /** Throws `UnreplayableLogError` if the history of `partialRequest` is incomplete. */
  answerRequest(partialRequest: LoggedRequest, unsentFields: string[] = []): SentOutput {
    const request = this.outputLog.expandRequest(partialRequest);
    const settings = request.setup;
    const messages = pairToolResults(request.input);
    const outputs = request.input
      .filter(({ role }) => role !== 'tool')
      .map((turn) => (turn.role === 'assistant' ? this.outputLog.findOutputs(turn) : []));
    const lastOutputs = outputs[messages.findLastIndex(({ role }) => role === 'assistant')] ?? [];
    const previousCalls = lastOutputs.flatMap(({ source }) => source?.recordedCall ?? []);
    const sendPlaceholder = (): SentOutput => this.outputLog.addOutput(createPlaceholderDecision(settings), request);
    // The conversation left its recording at an earlier request, which the capture reports.
    if (lastOutputs.length > 0 && previousCalls.length === 0) return sendPlaceholder();

    const match = this.callIndex.matchRequest({ settings, messages }, previousCalls);
    if (!match) {
      this.captureBuilder.addUnmatchedRequest({ settings, messages });
      return sendPlaceholder();
    }
    const { recordedCall } = match;
    const restoredMessages = restoreOutputs(messages, outputs, settings, recordedCall);
    const convertText = createLiveConverter(
      this.captureBuilder.addMatchedRequest({ settings, messages: restoredMessages }, match, unsentFields),
    );
    const decision = renameDecision(recordedCall, settings, this.renames);
    if (!decision) {
      this.captureBuilder.addEndedCall(recordedCall);
      return sendPlaceholder();
    }
    const liveDecision: Decision = {
      ...decision,
      text: convertText(decision.text),
      calls: decision.calls.map((call) => ({ ...call, arguments: convertText(call.arguments) })),
    };
    return this.outputLog.addOutput(conformOutput(liveDecision, settings, recordedCall.call.setup), request, {
      recordedCall,
      decision,
    });
  }

  /** Reports a request that cannot be read, and returns a placeholder for it. */
  answerUnreadableRequest(reason: string): SentOutput {
    this.captureBuilder.addUnmatchedRequest(`a request that cannot be replayed: ${reason}`);
    return this.outputLog.addOutput(createPlaceholderDecision({}));
  }
}
