#include "model/provider/presets.h"

#include <stddef.h>

const struct model_preset model_presets[] = {
	{ "openai", "https://api.openai.com/v1", "OPENAI_API_KEY", "chat",
	  .output_cap = "max_completion_tokens", .home_api = "responses" },
	{ "anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "messages",
	  .key_header = "x-api-key" },
	{ "gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY",
	  "chat", .gemini_base_url = "https://generativelanguage.googleapis.com/v1beta" },
	{ "openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "chat" },
	{ "meta", "https://api.meta.ai/v1", "MODEL_API_KEY", "responses",
	  .output_cap = "max_completion_tokens", .always_paid = true },
	{ "ollama", "http://127.0.0.1:11434/v1", NULL, "chat" },
	{ "llama-server", "http://127.0.0.1:8080/v1", NULL, "chat" },
	{ "vllm", "http://127.0.0.1:8000/v1", NULL, "chat" },
	{ 0 },
};
