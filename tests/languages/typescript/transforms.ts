// A bootstrap under the transforms that the test names: one of its parent, and one of the stack that comes late.
import * as flux from "@pulumi/flux-components";
import * as pulumi from "@pulumi/pulumi";

const given = JSON.parse(process.env.GIVEN!);

const transforms: Record<string, pulumi.ResourceTransform> = {
    scale: ({ type, props, opts }) =>
        type.endsWith(":Deployment")
            ? { props: { ...props, spec: pulumi.output(props.spec).apply((spec) => ({ ...spec, replicas: 2 })) }, opts }
            : undefined,
    keep: ({ type, props, opts }) =>
        type.endsWith(":Namespace") ? { props, opts: { ...opts, retainOnDelete: true } } : undefined,
    keepCrds: ({ type, props, opts }) =>
        type.endsWith(":Crds") ? { props, opts: { ...opts, retainOnDelete: true } } : undefined,
};

const key = new flux.DeployKey("unused", { algorithm: flux.DeployKeyAlgorithm.Ed25519 });
const auth = { ssh: { privateKey: pulumi.secret(given.key), knownHosts: given.knownHosts } };
const platform = new pulumi.ComponentResource("acme:index:Platform", "platform", {}, {
    transforms: given.transform ? [transforms[given.transform]] : [],
});

// By now the package has made a component.
export const revision = key.urn.apply(() => {
    if (given.late) {
        pulumi.runtime.registerResourceTransform(transforms[given.late]);
    }
    const prod = new flux.FluxBootstrapGit(
        "prod",
        {
            version: given.version,
            controllers: { components: ["source-controller", "kustomize-controller"] },
            source: { git: { url: given.url, auth } },
            path: "clusters/prod",
            variables: { fingerprint: key.fingerprint },
        },
        { parent: platform },
    );
    const apps = new flux.FluxSync("apps", {
        install: prod,
        source: { kind: "GitRepository", name: "flux-system" },
        path: "apps",
    });
    return apps.revision;
});
export const privateKey = key.privateKey;
