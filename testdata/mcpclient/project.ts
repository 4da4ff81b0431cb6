// A throwaway project, and toolhost serving it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";

export const toolNames = [
  "list_processes", "read_process_output", "run_process", "run_shell", "start_process", "stop_process", "write_process_input",
];

export interface Endpoint {
  url: URL;
  headers: { Authorization: string };
}

export class Project {
  readonly home: string = mkdtempSync(join(tmpdir(), "mcpclient"));
  readonly root: string = join(this.home, "project");
  readonly command: string = process.env.TOOLHOST_BINARY ?? assert.fail("start these checks with ./run BINARY");
  readonly args: string[] = ["serve", "--structured", "--config", join(this.root, "toolhost.hcl")];
  #stop: () => Promise<unknown> = async () => {};

  constructor() {
    mkdirSync(this.root);
    copyFileSync("toolhost.hcl", join(this.root, "toolhost.hcl"));
  }

  async listen(): Promise<Endpoint> {
    const token = randomUUID();
    const server = spawn(this.command, [...this.args, "--http", "127.0.0.1:0"], { env: { ...process.env, TOOLHOST_TOKEN: token } });
    const exited = once(server, "exit");
    this.#stop = () => (server.kill(), exited);
    for await (const line of createInterface(server.stderr)) {
      const address = /listening on (\S+)/.exec(line);
      if (address) return { url: new URL(address[1]), headers: { Authorization: `Bearer ${token}` } };
      console.error(line);
    }
    assert.fail("the server did not start");
  }

  async remove(): Promise<void> {
    await this.#stop();
    rmSync(this.home, { recursive: true });
  }
}

export async function eventually(condition: () => boolean): Promise<void> {
  for (const deadline = Date.now() + 20_000; !condition(); await setTimeout(20)) {
    assert.ok(Date.now() < deadline, `never true: ${condition}`);
  }
}
