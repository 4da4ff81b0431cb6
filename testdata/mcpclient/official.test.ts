// The protocol's own tools: the inspector and the conformance suite.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { Project, toolNames } from "./project.js";

function run(project: Project, program: string, args: string[]): Promise<{ stdout: string; stderr: string }> {
  const env = { ...process.env, HOME: project.home, NO_COLOR: "1" };
  return promisify(execFile)(resolve("node_modules/.bin", program), args, { cwd: project.home, env, timeout: 60_000 });
}

for (const era of ["legacy", "modern"]) {
  test(`the inspector's strict check finds nothing, ${era}`, async (t) => {
    const project = new Project();
    t.after(() => project.remove());
    const { url, headers } = await project.listen();
    const { stdout, stderr } = await run(project, "mcp-inspector", [
      "--cli", url.href, "--method", "tools/list", "--strict", "--protocol-era", era, "--header", `Authorization: ${headers.Authorization}`,
    ]);
    const { tools } = JSON.parse(stdout) as { tools: { name: string }[] };
    assert.deepEqual(tools.map((tool) => tool.name), toolNames);
    assert.doesNotMatch(stderr, /portab|warning|error/i);
  });
}

// The rest need resources, prompts, logging, completion, or the suite's own
// sample tools. tools-call-error calls one of those, and so checks a refusal.
const scenarios = ["server-initialize", "ping", "tools-list", "tools-call-error", "server-sse-multiple-streams", "dns-rebinding-protection"];

test("conformance", async (t) => {
  const project = new Project();
  t.after(() => project.remove());
  const { url, headers } = await project.listen();
  // The suite cannot send a token, so this adds one and changes nothing else.
  const proxy = createServer((incoming, outgoing) => {
    const forwarded = request(url, { method: incoming.method, headers: { ...incoming.headers, ...headers } }, (response) => {
      response.pipe(outgoing.writeHead(response.statusCode ?? 502, response.headers));
    });
    incoming.pipe(forwarded.on("error", () => outgoing.destroy()));
  }).listen(0, "127.0.0.1");
  t.after(() => proxy.close());
  await once(proxy, "listening");
  const address = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/mcp`;

  for (const scenario of scenarios) {
    await t.test(scenario, async () => {
      const { stdout } = await run(project, "conformance", ["server", "--url", address, "--scenario", scenario]);
      assert.match(stdout, /Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
    });
  }
});
