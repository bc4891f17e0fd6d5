import type { TemplateNode } from '../template/nodes.ts';
import type { Message, RequestSettings, ResponseFormat, Tool, ToolChoice } from '../trace/types.ts';
import type { Json, JsonObject } from '../util/json.ts';
import type { AdjacentSetting } from './adjacent-settings.ts';
import type { Endpoint } from './endpoint.ts';
import type { Prompt } from './prompt/compile-prompt.ts';
import type { Settings } from './settings.ts';

/** Maps old names to new names. `arguments` is keyed by the tool's new name. */
export interface Renames {
  tools: Record<string, string>;
  arguments: Record<string, Record<string, string>>;
}

/** One agent of the config, with its references resolved. */
export interface Agent {
  name: string;
  /** Earlier names, to which traces may be bound. */
  formerly: string[];
  /** `file:line` of its entry in the config. */
  location: string;
  endpoint: Endpoint;
  /** If absent, the recorded value is used. The same applies to the next five fields. */
  model?: string;
  params?: JsonObject;
  prompt?: Prompt;
  tools?: Tool[];
  toolChoice?: ToolChoice;
  /** Null requests plain text, regardless of the recorded format. */
  responseFormat?: ResponseFormat | null;
  /** Values for the variables that a trace does not record. A `template` is rendered from the trace. */
  vars: Map<string, { value: Json } | { template: TemplateNode[] }>;
  renames: Renames;
  /** The shell command that prints the agent's other keys. */
  command?: string;
  /** With app replay, returns the app's request for a decision. It takes precedence over the fields above. */
  getCapturedRequest?(decisionId: string): { settings: RequestSettings; messages: Message[] } | undefined;
  /** Returns the system prompt and tools to send in place of those that the fields above give. */
  editInput?(input: { system?: string; tools: Tool[] }): { system?: string; tools: Tool[] };
  /** Configured tools that no replay sends: custom ones, and those that the provider would run. */
  unsentTools: string[];
  /** Fields that no replay sends, by the definition that contains them, such as `tool-choice`. */
  omittedFields: Map<string, JsonObject>;
  /** By normalized name, the request settings in the mappings that the config references. */
  adjacentSettings: Map<string, AdjacentSetting>;
  /** A hash of each config key's value; undefined if the key is absent, so that the recorded value is used. */
  keyHashes: Record<string, string | undefined>;
  /**
   * Equal for agents that build equal requests from every trace and omit the same fields. Excludes `endpoint.baseUrl`.
   */
  fingerprint: string;
  /** A hash of only what replays send. Change ids derive from it, so changing its inputs voids stored acceptances. */
  replayFingerprint: string;
}

/** A config and every file that it references, at one revision. */
export interface Project {
  /** The config's path in the repository. */
  path: string;
  /** The suite's path in the repository. */
  suiteDir: string;
  settings: Settings;
  agents: Map<string, Agent>;
  /** The text of every file that was read, the config included, by path. */
  sources: Map<string, string>;
}

/** Returns the agent whose current or former name is `name`. */
export function findAgent(agents: Project['agents'], name: string): Agent | undefined {
  return agents.get(name) ?? [...agents.values()].find(({ formerly }) => formerly.includes(name));
}
