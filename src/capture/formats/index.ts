import { adk } from './adk.ts';
import { aiSdkSteps } from './ai-sdk-steps.ts';
import { atif } from './atif.ts';
import { batch } from './batch.ts';
import { bedrock } from './bedrock.ts';
import { braintrust } from './braintrust.ts';
import { callLog } from './call-log.ts';
import { cassette } from './cassette.ts';
import { chatLog } from './chat-log.ts';
import { claudeAgentSdk } from './claude-agent-sdk.ts';
import { claudeCode } from './claude-code.ts';
import { codex } from './codex.ts';
import type { ImportFormat } from './format.ts';
import { har } from './har.ts';
import { inspect } from './inspect.ts';
import { langfuse } from './langfuse.ts';
import { langfuseLangChain } from './langfuse-langchain.ts';
import { langSmith } from './langsmith.ts';
import { liteLlm } from './litellm.ts';
import { openAiAgentsOtel } from './openai-agents-otel.ts';
import { openLit } from './openlit.ts';
import { openTelemetry } from './opentelemetry.ts';
import { pydanticAi } from './pydantic-ai.ts';
import { weave } from './weave.ts';

/**
 * Every format that `import` reads. To add one, export an `ImportFormat` from a new file in this directory and list it
 * here. A producer that only adds attribute names to OpenTelemetry spans needs a reader in `../spans/conventions.ts`
 * instead.
 *
 * The first format that accepts a record reads it, so a specific format goes before the generic ones. Every
 * `normalizeTrace` runs on every trace of spans, in this order.
 */
export const FORMATS: ImportFormat[] = [
  // Logs of one producer.
  adk,
  atif,
  batch,
  bedrock,
  codex,
  har,
  inspect,
  liteLlm,
  pydanticAi,
  // Span exports.
  weave,
  braintrust,
  langSmith,
  langfuse,
  openTelemetry,
  // Logs without spans.
  callLog,
  chatLog,
  cassette,
  // Last, because its bookkeeping lines have few distinctive fields.
  claudeCode,
  // Corrections for the spans of one instrumentation.
  aiSdkSteps,
  claudeAgentSdk,
  langfuseLangChain,
  openAiAgentsOtel,
  openLit,
];
