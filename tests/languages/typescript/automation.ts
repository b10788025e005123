// Usage: node automation.js preview|up|destroy PROGRAM. It writes the engine's events to events.log.
import { LocalWorkspace } from "@pulumi/pulumi/automation";
import { appendFileSync, writeFileSync } from "node:fs";

async function main(command: "preview" | "up" | "destroy", name: string) {
    const program = async () => ({ ...require(`./${name}`) });
    const stack = await LocalWorkspace.selectStack({ projectName: "story", stackName: "test", program }, { workDir: "." });
    writeFileSync("events.log", "");
    await stack[command]({
        onOutput: (text) => process.stdout.write(text),
        onEvent: (event) => appendFileSync("events.log", JSON.stringify(event) + "\n"),
    });
}

main(process.argv[2] as "up", process.argv[3]).catch((error) => {
    console.error(String(error));
    process.exit(1);
});
