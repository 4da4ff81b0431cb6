// Both generations of the official client, over both transports.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HTTPV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { type Endpoint, eventually, Project, toolNames } from "./project.js";

type Reply = { action: "accept" | "decline" | "cancel"; content?: { approve: boolean } };
type Ask = (message: string) => Reply;
type Call = { name: string; arguments: { executable: string; arguments: string[] } };
type CallOptions = { signal?: AbortSignal; onprogress?: () => void };
type Evidence = { stdout: string; exit_code: number | null; error?: { code: string } };
type Result = { isError?: boolean; content: { text: string }[]; structuredContent: Evidence };

interface Session {
  client: ClientV1 | v2.Client;
  call(call: Call, options?: CallOptions): Promise<unknown>;
}
type Connect = (project: Project, http: Endpoint | undefined, ask: Ask) => Promise<Session>;

const identity = { name: "checks", version: "1" };
const capabilities = { elicitation: { form: {} } };

const connectV1: Connect = async ({ command, args }, http, ask) => {
  const client = new ClientV1(identity, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, (request) => ask(request.params.message));
  await client.connect(http ? new HTTPV1(http.url, { requestInit: { headers: http.headers } }) : new StdioV1({ command, args }));
  return { client, call: (call, options) => client.callTool(call, undefined, options) };
};

function connectV2(version: string): Connect {
  const options: v2.ClientOptions = version >= "2026" ? { versionNegotiation: { mode: "auto" } } : { supportedProtocolVersions: [version] };
  return async ({ command, args }, http, ask) => {
    const client = new v2.Client(identity, { capabilities, ...options });
    client.setRequestHandler("elicitation/create", (request) => ask(request.params.message));
    await client.connect(
      http ? new v2.StreamableHTTPClientTransport(http.url, { requestInit: { headers: http.headers } }) : new StdioV2({ command, args }),
    );
    assert.equal(client.getNegotiatedProtocolVersion(), version);
    return { client, call: (call, options) => client.callTool(call, options) };
  };
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

const clients: Record<string, Connect> = {
  "sdk 1": connectV1,
  "client 2 at 2025-06-18": connectV2("2025-06-18"),
  "client 2 at 2025-11-25": connectV2("2025-11-25"),
  "client 2 at 2026-07-28": connectV2("2026-07-28"),
};

for (const [name, connect] of Object.entries(clients)) {
  for (const transport of ["stdio", "HTTP"]) {
    test(`${name} over ${transport}`, { timeout: 60_000 }, async (t) => {
      const project = new Project();
      let session: Session | undefined;
      t.after(async () => {
        await session?.client.close();
        await project.remove();
      });
      const questions: string[] = [];
      let reply: Reply = { action: "decline" };
      session = await connect(project, transport === "HTTP" ? await project.listen() : undefined, (message) => {
        questions.push(message);
        return reply;
      });
      const { client, call } = session;
      const faults: Error[] = [];
      client.onerror = (fault) => faults.push(fault);
      const run = async ([executable, ...rest]: string[], options?: CallOptions): Promise<Result> =>
        (await call({ name: "run_process", arguments: { executable, arguments: rest } }, options)) as Result;
      const file = (name: string): string => join(project.root, name);

      await t.test("list", async () => {
        assert.deepEqual((await client.listTools()).tools.map((tool) => tool.name), toolNames);
        assert.match(client.getInstructions() ?? "", /toolrunner_hardening_profile: baseline/);
      });

      await t.test("call", async () => {
        const result = await run(["sh", "-c", "echo hello; exit 3"]);
        assert.ok(!result.isError);
        assert.deepEqual([result.structuredContent.stdout, result.structuredContent.exit_code], ["hello\n", 3]);
        assert.match(result.content[0].text, /^<untrusted_process_evidence>\nop_\w+ exit 3\n<untrusted_stdout>\nhello\n<\/untrusted_process_evidence>$/);
      });

      await t.test("refuse", async () => {
        const denied = await run(["rm", "toolhost.hcl"]);
        assert.deepEqual([denied.isError, denied.structuredContent.error?.code], [true, "executable_not_allowed"]);
        const unknown = (await call({ name: "other", arguments: { executable: "sh", arguments: [] } })) as Result;
        assert.deepEqual([unknown.isError, unknown.structuredContent.error?.code], [true, "tool_not_exposed"]);
      });

      await t.test("approve", async () => {
        reply = { action: "accept", content: { approve: true } };
        assert.equal((await run(["touch", "approved"])).structuredContent.exit_code, 0);
        assert.ok(existsSync(file("approved")));
        assert.equal(questions.length, 1);
        assert.match(questions[0], /touch[^]*approved/);
      });

      await t.test("decline", async () => {
        const refusals: Reply[] = [{ action: "decline" }, { action: "cancel" }, { action: "accept", content: { approve: false } }];
        for (reply of refusals) {
          const result = await run(["touch", "declined"]);
          assert.deepEqual([result.isError, result.structuredContent.error?.code], [true, "approval_refused"]);
        }
        assert.ok(!existsSync(file("declined")));
        assert.deepEqual(faults, []);
      });

      await t.test("progress, then cancel", async () => {
        const abort = new AbortController();
        let reports = 0;
        const running = run(["sh", "-c", "echo $$ >next; mv next pid; exec sleep 25"], { signal: abort.signal, onprogress: () => reports++ });
        await eventually(() => reports > 0 && existsSync(file("pid")));
        const pid = Number(readFileSync(file("pid"), "utf8"));
        assert.ok(isRunning(pid));
        abort.abort();
        await assert.rejects(running);
        await eventually(() => !isRunning(pid));
        assert.equal((await run(["sh", "-c", "true"])).structuredContent.exit_code, 0);
      });
    });
  }
}
