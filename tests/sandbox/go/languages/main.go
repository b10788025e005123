// Writes an SDK as `pulumi package gen-sdk` does, for languages whose hosts the sandbox lacks.
//
// Usage: generate-sdk nodejs|go SCHEMA FOLDER
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"

	golang "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

func main() {
	language, folder := os.Args[1], os.Args[3]
	text, err := os.ReadFile(os.Args[2])
	check(err)
	var spec schema.PackageSpec
	check(json.Unmarshal(text, &spec))
	pkg, problems, err := schema.BindSpec(spec, schema.NewNullLoader(), schema.ValidationOptions{})
	check(err)
	if len(problems) > 0 {
		log.Fatal(problems.Errs(), problems)
	}
	var files map[string][]byte
	if language == "go" {
		files, err = golang.GeneratePackage("generate-sdk", pkg, nil)
	} else {
		files, err = nodejs.GeneratePackage("generate-sdk", pkg, nil, nil, true, nil)
	}
	check(err)
	for name, content := range files {
		path := filepath.Join(folder, name)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, content, 0o644))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
