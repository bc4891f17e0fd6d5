// A parcel assistant with Zod tools and a streamed reply.
import { openai } from '@ai-sdk/openai';
import { isStepCount, streamText, tool } from 'ai';
import { z } from 'zod';

const PARCELS: Record<string, { status: string; depot: string }> = {
  'P-17': { status: 'in transit', depot: 'North' },
  'P-42': { status: 'held', depot: 'Harbour' },
};

function formatParcel(parcelId: string): string {
  const parcel = PARCELS[parcelId];
  return parcel ? `${parcel.status} at the ${parcel.depot} depot` : 'unknown parcel';
}

const tools = {
  getParcel: tool({
    description: 'Look up where a parcel is.',
    inputSchema: z.object({ parcelId: z.string().describe('An id such as P-1') }),
    execute: ({ parcelId }) => formatParcel(parcelId),
  }),
  scheduleDelivery: tool({
    description: 'Schedule the delivery of a held parcel.',
    inputSchema: z.object({ parcelId: z.string(), slot: z.enum(['morning', 'evening']) }),
    execute: ({ slot }) => ({ bookingId: crypto.randomUUID(), slot }),
  }),
};

function buildPrompt(language: string): string {
  return `You help customers of a parcel service. Look a parcel up before you schedule it.\nAnswer in ${language}.`;
}

export function streamAnswer(message: string, language: string) {
  return streamText({
    model: openai('gpt-4.1'),
    instructions: buildPrompt(language),
    prompt: message,
    tools,
    stopWhen: isStepCount(5),
  });
}
