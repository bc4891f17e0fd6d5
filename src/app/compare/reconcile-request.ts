import { isDeepStrictEqual } from 'node:util';
import type { Message, RequestSettings, Tool, ToolCall } from '../../trace/types.ts';
import { isObject, stringifyCanonicalJson } from '../../util/json.ts';
import { omitUndefined } from '../../util/json-access.ts';
import { alignMessages } from '../alignment/messages.ts';
import type { CapturedRequest } from '../types.ts';
import type { ArmValues, Versions } from './reconcile-text.ts';

/** Reconciles one text. `label` names its position, such as `the result of get_order`. */
export type TextReconciler = (versions: Versions<string>, label: string) => ArmValues<string>;

/** Receives a part of base's request, without noise, and the same part of the recording. */
export type DriftListener = (label: string, base: unknown, recorded: unknown) => void;

export const RESULT_LABEL = 'the result of ';

export function isEqualJson(left: unknown, right: unknown): boolean {
  // Most compared values are equal, which `isDeepStrictEqual` shows without serializing them.
  return isDeepStrictEqual(left, right) || stringifyCanonicalJson(left) === stringifyCanonicalJson(right);
}

function mapVersions<T, U>({ recorded, base, rerun, candidate }: Versions<T>, select: (value: T) => U): Versions<U> {
  return { recorded: select(recorded), base: select(base), rerun: select(rerun), candidate: select(candidate) };
}

const sortItems = (value: unknown): unknown =>
  Array.isArray(value) ? value.map(stringifyCanonicalJson).sort() : value;

/** Reconciles the versions of one request, part by part. */
export class RequestReconciler {
  private readonly reconcileText: TextReconciler;
  private readonly reportDrift: DriftListener;

  constructor(reconcileText: TextReconciler, reportDrift: DriftListener) {
    this.reconcileText = reconcileText;
    this.reportDrift = reportDrift;
  }

  reconcileRequest(versions: Versions<CapturedRequest>): ArmValues<CapturedRequest> {
    const settings = this.reconcileSettings(mapVersions(versions, (request) => request.settings));
    const messages = this.reconcileMessages(mapVersions(versions, (request) => request.messages));
    return {
      base: { settings: settings.base, messages: messages.base },
      candidate: { settings: settings.candidate, messages: messages.candidate },
    };
  }

  private reconcileValue<T>(versions: Versions<T | undefined>, label: string): ArmValues<T> {
    return this.reconcileJson(versions, label) as ArmValues<T>;
  }

  private reconcileJson(versions: Versions<unknown>, label: string): ArmValues<unknown> {
    const { recorded = versions.base, base, rerun, candidate } = versions;
    if ([recorded, rerun, candidate].every((value) => isEqualJson(value, base))) return { base, candidate };
    if (typeof base === 'string' && typeof candidate === 'string')
      return this.reconcileText(
        mapVersions(versions, (value) => (typeof value === 'string' ? value : base)),
        label,
      );
    const selectMember = (key: string | number): ArmValues<unknown> =>
      this.reconcileJson(
        mapVersions(versions, (value) =>
          value && Object.hasOwn(value, key) ? Reflect.get(Object(value), key) : undefined,
        ),
        label,
      );
    if (isObject(base) && isObject(candidate)) {
      const members = new Map(Object.keys({ ...base, ...candidate }).map((key) => [key, selectMember(key)]));
      // Each arm keeps its own key order, which a model sees in a schema.
      const buildObject = (arm: 'base' | 'candidate', keys: object): unknown =>
        omitUndefined(
          Object.fromEntries(Object.keys({ ...keys, ...base }).map((key) => [key, members.get(key)?.[arm]])),
        );
      return { base: buildObject('base', base), candidate: buildObject('candidate', candidate) };
    }
    const isNoisy = !isEqualJson(base, rerun);
    const isReordered = isNoisy && [rerun, candidate].every((value) => isEqualJson(sortItems(value), sortItems(base)));
    if (Array.isArray(base) && Array.isArray(candidate) && base.length === candidate.length && !isReordered) {
      const items = base.map((_, index) => selectMember(index));
      return { base: items.map((item) => item.base), candidate: items.map((item) => item.candidate) };
    }
    const isNoise =
      isReordered ||
      (isNoisy && (isEqualJson(candidate, rerun) || (typeof base === 'number' && typeof candidate === 'number')));
    if (!isNoise) return { base, candidate };
    const value = typeof recorded === 'number' || isEqualJson(sortItems(recorded), sortItems(base)) ? recorded : base;
    return { base: value, candidate: value };
  }

  private reconcileTools(versions: Versions<Tool[]>): ArmValues<Tool[]> {
    if (Object.values(versions).every((tools) => isEqualJson(tools, versions.base))) return versions;
    const names = this.reconcileOrder(mapVersions(versions, (tools) => tools.map(({ name }) => name)));
    const toolsByName = mapVersions(versions, (tools) => new Map(tools.map((tool) => [tool.name, tool])));
    const getTool = (name: string): ArmValues<Tool> =>
      this.reconcileValue(
        mapVersions(toolsByName, (tools) => tools.get(name)),
        `the tool ${name}`,
      );
    return {
      base: names.base.map((name) => getTool(name).base),
      candidate: names.candidate.map((name) => getTool(name).candidate),
    };
  }

  /** Returns one order for both arms if base's own runs order the same names differently. */
  private reconcileOrder({ recorded, base, rerun, candidate }: Versions<string[]>): ArmValues<string[]> {
    const hasBaseNames = (names: string[]): boolean => isEqualJson(sortItems(names), sortItems(base));
    if (isEqualJson(base, rerun) || !hasBaseNames(rerun) || !hasBaseNames(candidate)) return { base, candidate };
    const names = hasBaseNames(recorded) ? recorded : base;
    return { base: names, candidate: names };
  }

  private reconcileSettings(versions: Versions<RequestSettings>): ArmValues<RequestSettings> {
    const select = <Key extends keyof RequestSettings>(key: Key): Versions<RequestSettings[Key]> =>
      mapVersions(versions, (settings) => settings[key]);
    const parts: [key: keyof RequestSettings, label: string, values: ArmValues<unknown>][] = [
      ['system', 'the system prompt', this.reconcileValue(select('system'), 'the system prompt')],
      ['tools', 'the tools', this.reconcileTools(mapVersions(select('tools'), (tools) => tools ?? []))],
      ['responseFormat', 'the response format', this.reconcileValue(select('responseFormat'), 'the response format')],
      ['params', 'the parameters', this.reconcileValue(select('params'), 'the parameters')],
      // A model's name may end with a date, which must not be restored.
      ['model', 'the model', select('model')],
      ['toolChoice', 'the tool choice', select('toolChoice')],
    ];
    for (const [key, label, { base }] of parts) this.reportDrift(label, base, versions.recorded[key]);
    const buildSettings = (arm: 'base' | 'candidate'): RequestSettings =>
      omitUndefined({ ...versions[arm], ...Object.fromEntries(parts.map(([key, , values]) => [key, values[arm]])) });
    return { base: buildSettings('base'), candidate: buildSettings('candidate') };
  }

  private reconcileCall(
    versions: Versions<ToolCall | undefined>,
    base: ToolCall,
    candidate: ToolCall,
  ): ArmValues<ToolCall> {
    const selectResult = (call?: ToolCall): Partial<ToolCall> | undefined =>
      call && omitUndefined({ response: call.response, isError: call.isError });
    const label = `${RESULT_LABEL}${base.name}`;
    const recordedResult = selectResult(versions.recorded);
    const results = this.reconcileValue(mapVersions(versions, selectResult), label);
    if (recordedResult) this.reportDrift(label, results.base.response, recordedResult.response);
    const sharedResult = isEqualJson(results.base, results.candidate) ? recordedResult : undefined;
    const texts = this.reconcileValue(
      mapVersions(versions, (call) => call?.arguments),
      `the arguments of ${base.name}`,
    );
    return {
      base: { name: base.name, arguments: texts.base, ...(sharedResult ?? results.base) },
      candidate: { name: candidate.name, arguments: texts.candidate, ...(sharedResult ?? results.candidate) },
    };
  }

  private reconcileMessage(
    versions: Versions<Message | undefined>,
    base: Message,
    candidate: Message,
  ): ArmValues<Message> {
    if (base.role !== 'assistant' || candidate.role !== 'assistant') {
      const label = `a ${base.role} message`;
      const contents = mapVersions(versions, (message) =>
        message?.role === 'assistant' ? undefined : message?.content,
      );
      const content = this.reconcileValue(contents, label);
      if (contents.recorded !== undefined) this.reportDrift(label, content.base, contents.recorded);
      const role = base.role === 'system' ? 'system' : 'user';
      return { base: { role, content: content.base }, candidate: { role, content: content.candidate } };
    }
    if (base.calls.length !== candidate.calls.length) return { base, candidate };
    const outputs = mapVersions(versions, (message) => (message?.role === 'assistant' ? message : undefined));
    const text = this.reconcileValue(
      mapVersions(outputs, (output) => output?.text),
      'an assistant message',
    );
    const calls = base.calls.map((call, index) =>
      this.reconcileCall(
        mapVersions(outputs, (output) => output?.calls[index]),
        call,
        candidate.calls[index] as ToolCall,
      ),
    );
    return {
      base: { ...base, text: text.base, calls: calls.map((call) => call.base) },
      candidate: { ...candidate, text: text.candidate, calls: calls.map((call) => call.candidate) },
    };
  }

  private reconcileMessages(versions: Versions<Message[]>): ArmValues<Message[]> {
    const counterparts = mapVersions(versions, (messages) => alignMessages(versions.base, messages));
    this.reportDrift('the number of messages', versions.base.length, versions.recorded.length);
    const candidateMessages = new Map<Message, Message>();
    const base = versions.base.map((message, index) => {
      const { recorded, rerun = message, candidate } = mapVersions(counterparts, (messages) => messages[index]);
      const pair = this.reconcileMessage(
        { recorded, base: message, rerun, candidate: candidate ?? message },
        message,
        candidate ?? message,
      );
      if (candidate) candidateMessages.set(candidate, pair.candidate);
      return pair.base;
    });
    return { base, candidate: versions.candidate.map((message) => candidateMessages.get(message) ?? message) };
  }
}
