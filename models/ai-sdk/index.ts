import type { LanguageModelV4 } from '@ai-sdk/provider';
import { demandOptions } from '../../core/definition.ts';
import { demand } from '../../core/error.ts';
import type { Model } from '../../core/model.ts';
import { demandTerms } from '../terms.ts';
import { generateWith } from './generate.ts';
import type { AiSdkModel, AiSdkOptions } from './options.ts';

export type { AiSdkModel, AiSdkOptions };

/** Where OpenTelemetry's name for a provider is not the AI SDK's. */
const PROVIDER_NAMES: Record<string, string> = {
  'amazon-bedrock': 'aws.bedrock',
  azure: 'azure.ai.openai',
  google: 'gcp.gen_ai',
  mistral: 'mistral_ai',
  xai: 'x_ai',
};

/** A language model of the Vercel AI SDK as a model, such as `aiSdk(anthropic('claude-sonnet-4-5'))`. */
export function aiSdk(languageModel: AiSdkModel, options: AiSdkOptions = {}): Model {
  demand(
    ['v3', 'v4'].includes(languageModel?.specificationVersion) && typeof languageModel.doStream === 'function',
    `aiSdk() takes a language model from a provider package for AI SDK 7 or 6, such as openai('gpt-5'). Pass the model itself, not its id or its provider, and update an older package.`,
  );
  demandOptions(options, ['providerOptions', 'headers', 'promptCache', 'price', 'maxInFlight'], 'aiSdk()');
  demandTerms(options, 'aiSdk()');
  // For this adapter a v3 model differs only in how a file's data is wrapped, and prompt.ts and reply.ts handle both.
  const model = languageModel as LanguageModelV4;
  const [vendor = ''] = model.provider.split('.');
  const { price, maxInFlight } = options;
  const provider = PROVIDER_NAMES[vendor] ?? vendor;
  return { name: model.modelId, provider, price, maxInFlight, generate: generateWith(model, options) };
}
