// Streams one completion as a team, and prints how many pieces came.
const { BASE_URL, SECRET, NOTE, TEAM } = process.env;
const openai = new (require("openai"))({ apiKey: SECRET, baseURL: BASE_URL + "/v1", defaultHeaders: { "Outrigger-Labels": "team=" + TEAM } });

async function main() {
  const stream = await openai.chat.completions.create({
    model: "any", messages: [{ role: "user", content: NOTE }], stream: true, stream_options: { include_usage: true },
  });
  let pieces = 0;
  for await (const chunk of stream) if (chunk.choices[0]?.delta.content) pieces++;
  console.log(pieces);
}
main();
