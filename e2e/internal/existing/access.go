package existing

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/kube"
)

// Access is a kubeconfig of one context. Holding it keeps a run on its cluster even if the user switches context meanwhile.
type Access []byte

// ReadAccess reads the named file and no other: neither $KUBECONFIG, nor ~/.kube/config, nor a pod's own account.
func ReadAccess(path, context string) (Access, error) {
	if path == "" {
		return nil, errors.New("--cluster existing needs --kubeconfig FILE; plumbline never picks a cluster for you")
	}
	access, err := readAccess(path, context)
	return access, about("--kubeconfig "+path, err)
}

func readAccess(path, context string) (Access, error) {
	config, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, err
	}
	config.CurrentContext = cmp.Or(context, config.CurrentContext)
	if config.Contexts[config.CurrentContext] == nil {
		return nil, fmt.Errorf("it has no context %q; valid choices for --context: %s",
			config.CurrentContext, cmp.Or(strings.Join(slices.Sorted(maps.Keys(config.Contexts)), ", "), "none"))
	}
	if err := cmp.Or(api.MinifyConfig(config), clientcmd.ResolveLocalPaths(config)); err != nil {
		return nil, err
	}
	content, err := clientcmd.Write(*config)
	if err == nil {
		_, _, err = Access(content).connect()
	}
	return content, err
}

func (a Access) context() string {
	config, err := clientcmd.Load(a)
	if err != nil {
		return ""
	}
	return config.CurrentContext
}

// connect makes a client. It sends nothing yet.
func (a Access) connect() (*rest.Config, client.Client, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(a)
	if err != nil {
		return nil, nil, err
	}
	api, err := kube.NewClient(config)
	return config, api, err
}
