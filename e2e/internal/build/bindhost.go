package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// BindHostVariable names the host on which our build of Karpenter serves health and metrics. Unset, it is every interface.
const BindHostVariable = "PLUMBLINE_BIND_HOST"

// addBindHost builds against a copy of controller-runtime whose listeners honour [BindHostVariable].
// Karpenter passes them ":port" with no way to set the host, and its own code is never patched.
func addBindHost(ctx context.Context, s *scratch) error {
	const module, copyDir = "sigs.k8s.io/controller-runtime", "third_party/controller-runtime"
	if _, err := s.runGo(ctx, "mod", "download", module); err != nil {
		return err
	}
	source, err := s.runGo(ctx, "list", "-mod=mod", "-m", "-f={{.Dir}}", module)
	if err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(s.dir, copyDir), os.DirFS(strings.TrimSpace(string(source)))); err != nil {
		return err
	}
	const listen = `"tcp", `
	for _, file := range []string{"pkg/manager/manager.go", "pkg/metrics/server/server.go"} {
		content, err := os.ReadFile(filepath.Join(s.dir, copyDir, file))
		if err != nil {
			return err
		}
		if !bytes.Contains(content, []byte(listen)) {
			return fmt.Errorf("cannot bind Karpenter's ports to loopback: no listener found in %s/%s", module, file)
		}
		declaration := fmt.Sprintf("package %s\n\nimport \"os\"\n\nvar bindHost = os.Getenv(%q)\n", path.Base(path.Dir(file)), BindHostVariable)
		if err := errors.Join(
			s.write(path.Join(copyDir, file), bytes.ReplaceAll(content, []byte(listen), []byte(listen+"bindHost+"))),
			s.write(path.Join(copyDir, path.Dir(file), "bindhost.go"), []byte(declaration)),
		); err != nil {
			return err
		}
	}
	_, err = s.runGo(ctx, "mod", "edit", "-replace="+module+"=./"+copyDir)
	return err
}
