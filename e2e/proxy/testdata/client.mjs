const [url, id, body] = process.argv.slice(2);
const reply = await fetch(url, { method: "POST", body, headers: { Case: id, "Content-Type": "text/plain" } });
process.stdout.write(await reply.text());
