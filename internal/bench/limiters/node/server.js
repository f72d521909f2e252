// Usage: node server.js MODE LIMIT WINDOW_MS PORT
// MODE is "fastify", or a header mode of express-rate-limit.
const [mode, ...numbers] = process.argv.slice(2);
const [limit, windowMs, port] = numbers.map(Number);
const host = "127.0.0.1";

if (mode === "fastify") {
  const { default: fastify } = await import("fastify");
  const app = fastify();
  await app.register(import("@fastify/rate-limit"), { max: limit, timeWindow: windowMs });
  app.get("/items", async () => ({}));
  await app.listen({ host, port });
} else {
  const { default: express } = await import("express");
  const { rateLimit } = await import("express-rate-limit");
  const legacyHeaders = mode === "legacy";
  express()
    .use(rateLimit({ limit, windowMs, legacyHeaders, standardHeaders: !legacyHeaders && mode }))
    .get("/items", (_, res) => res.json({}))
    .listen(port, host);
}
