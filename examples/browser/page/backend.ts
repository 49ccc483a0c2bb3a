// The library, in a worker.

class Failure extends Error {
  constructor(message: string, readonly remedy?: Remedy) {
    super(message);
  }
}

class Cancelled extends Error {}

interface Pending {
  call: Call;
  resolve(value: unknown): void;
  reject(error: Error): void;
  onProgress?: (stage: string, done: number) => void;
}

class Backend {
  private static readonly script = URL.createObjectURL(
    new Blob([byId("worker").textContent ?? ""], { type: "text/javascript" }),
  );
  private worker = this.start();
  private pending: Pending[] = []; // A worker answers in order.

  call<Name extends keyof Calls>(
    name: Name,
    request: Parameters<Calls[Name]>[0],
    onProgress?: Pending["onProgress"],
  ): Promise<ReturnType<Calls[Name]>> {
    return new Promise((resolve, reject) => {
      const call = { name, request } as Call;
      this.pending.push({ call, resolve, reject, onProgress });
      this.worker.postMessage(call);
    });
  }

  /** A busy worker reads no messages, so to cancel is to replace it. */
  cancel(): void {
    if (this.pending.length === 0) return;
    for (const { reject } of this.pending.splice(0)) reject(new Cancelled());
    this.restart();
  }

  private restart(): void {
    this.worker.terminate();
    this.worker = this.start();
    for (const { call } of this.pending) this.worker.postMessage(call);
  }

  private start(): Worker {
    const worker = new Worker(Backend.script);
    worker.onmessage = ({ data }: MessageEvent<Reply>) => worker === this.worker && this.receive(data);
    worker.onerror = ({ message }) =>
      this.receive({ type: "failed", message: message ?? "The browser cannot run the compiler", isFatal: true });
    return worker;
  }

  private receive(reply: Reply): void {
    if (reply.type === "progress") return this.pending[0]?.onProgress?.(reply.stage, reply.done);
    const answered = this.pending.shift();
    if (reply.type === "done") return answered?.resolve(reply.value);
    answered?.reject(new Failure(reply.message, reply.remedy));
    if (answered && reply.isFatal) this.restart();
  }
}
