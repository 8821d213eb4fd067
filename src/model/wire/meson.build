core_sources += files(
  'call.c', 'content.c', 'ending.c', 'fold.c', 'members.c', 'reply.c', 'request.c', 'stream.c', 'text_calls.c',
  'usage.c', 'values.c', 'wire.c',
  'chat_completions/allowed.c', 'chat_completions/events.c', 'chat_completions/format.c',
  'gemini/allowed.c', 'gemini/events.c', 'gemini/format.c', 'gemini/parts.c', 'gemini/spelling.c',
  'messages/allowed.c', 'messages/events.c', 'messages/format.c',
  'messages/schema.c', 'messages/thinking.c',
  'responses/allowed.c', 'responses/events.c', 'responses/format.c',
)

# What a translation needs of each format.
core_sources += files(
  'asked.c', 'dialect.c', 'openai.c', 'schemas.c',
  'chat_completions/dialect.c', 'gemini/dialect.c', 'messages/dialect.c', 'responses/dialect.c',
)
