declare module "cloudflare:workers" {
  export class WorkerEntrypoint {
    env: any;
    fetch(request: Request): Promise<Response>;
  }
}

declare module "*.txt" {
  const text: string;
  export default text;
}
