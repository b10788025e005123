// It is compiled against the generated SDK, and not run.
package main

import (
	flux "example.com/pulumi-flux-components/sdk/go/fluxcomponents"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		key, err := flux.NewDeployKey(ctx, "key", nil)
		if err != nil {
			return err
		}
		install, err := flux.NewFluxInstall(ctx, "flux", &flux.FluxInstallArgs{
			Version:     pulumi.String("2.9.4"),
			Namespace:   flux.ExistingArgs{Existing: pulumi.String("platform")},
			Controllers: flux.ControllersArgs{LogLevel: flux.ControllersLogLevelDebug},
		})
		if err != nil {
			return err
		}
		apps, err := flux.NewFluxSync(ctx, "apps", &flux.FluxSyncArgs{
			Install: install,
			Source: flux.FluxSyncSourceArgs{Git: flux.GitSourceArgs{
				Url: pulumi.String("git@github.com:acme/fleet.git"),
				Auth: flux.GitSourceAuthArgs{Ssh: flux.SshAuthArgs{
					PrivateKey:   key.PrivateKey,
					ScanHostKeys: pulumi.Bool(true),
				}},
			}},
			Variables: pulumi.StringMap{"domain": pulumi.String("eu.example.com")},
		})
		if err != nil {
			return err
		}
		ctx.Export("revision", apps.Revision)
		return nil
	})
}
