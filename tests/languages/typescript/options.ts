// An install and a sync, with the resource options that the test gives.
import * as flux from "@pulumi/flux-components";
import * as pulumi from "@pulumi/pulumi";

const given = JSON.parse(process.env.GIVEN!);

const cluster = new (class extends pulumi.ProviderResource {})("kubernetes", "cluster", {
    kubeconfig: pulumi.secret(given.kubeconfig),
});
const namespace = new (class extends pulumi.CustomResource {
    declare metadata: pulumi.Output<{ name: string }>;
})(
    "kubernetes:core/v1:Namespace",
    "platform",
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "platform" } },
    { provider: cluster, retainOnDelete: true },
);
const key = new flux.DeployKey("key");
const options = { providers: [cluster], dependsOn: [key], ...given.options };

const install = new flux.FluxInstall(
    given.install,
    {
        version: given.version,
        namespace: { existing: namespace.metadata.name },
        controllers: { components: ["source-controller", "kustomize-controller"] },
        waitForReady: false,
    },
    options,
);
const source = { git: { url: given.url, auth: given.auth } };
new flux.FluxSync(given.sync, { install, source, waitForReady: false }, { ...options, aliases: [] });
