package existing

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/text"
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
	content, err := text.ReadFile(path)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.Load(content)
	if err != nil {
		return nil, withoutContent(err)
	}
	config.CurrentContext = cmp.Or(context, config.CurrentContext)
	if config.Contexts[config.CurrentContext] == nil {
		return nil, fmt.Errorf("it has no context %q; valid choices for --context: %s",
			config.CurrentContext, cmp.Or(strings.Join(slices.Sorted(maps.Keys(config.Contexts)), ", "), "none"))
	}
	if err := api.MinifyConfig(config); err != nil {
		return nil, err
	}
	for _, user := range config.AuthInfos {
		user.LocationOfOrigin = path
	}
	for _, cluster := range config.Clusters {
		cluster.LocationOfOrigin = path
		if err := cmp.Or(checkURL("server", cluster.Server), checkURL("proxy-url", cluster.ProxyURL)); err != nil {
			return nil, err
		}
	}
	if err := clientcmd.ResolveLocalPaths(config); err != nil {
		return nil, err
	}
	if content, err = clientcmd.Write(*config); err == nil {
		_, _, err = Access(content).connect()
	}
	return content, err
}

var (
	repeatedName = regexp.MustCompile(`Named(AuthInfo|Cluster|Context|Extension)\b.*?duplicate name ("[^"]*")`)
	yamlLine     = regexp.MustCompile(`^(error converting YAML to JSON: )?yaml: (line \d+): `)
)

// withoutContent says what is wrong with a kubeconfig in our own words, as the parser's may quote its credentials.
func withoutContent(err error) error {
	if repeated := repeatedName.FindStringSubmatch(err.Error()); repeated != nil {
		return fmt.Errorf("it has more than one %s named %s", strings.ToLower(strings.Replace(repeated[1], "AuthInfo", "user", 1)), repeated[2])
	}
	if line := yamlLine.FindStringSubmatch(err.Error()); line != nil {
		return fmt.Errorf("%s is not valid YAML", line[2])
	}
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is && mismatch.Field != "" {
		return fmt.Errorf("its field %s has a value of the wrong type", mismatch.Field)
	}
	if _, is := errors.AsType[base64.CorruptInputError](err); is {
		return errors.New("a field whose name ends in -data is not base64")
	}
	return errors.New("it is not a kubeconfig; `kubectl config view --kubeconfig FILE` says why, and may quote its credentials")
}

// checkURL refuses an address with credentials that client-go would quote, or take for a host and a path.
func checkURL(field, address string) error {
	if !strings.Contains(address, "@") {
		return nil
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.User == nil || parsed.Host == "" || !slices.Contains([]string{"http", "https", "socks5"}, parsed.Scheme) || strings.Contains(parsed.RequestURI()+parsed.Fragment, "@") {
		return fmt.Errorf("its %s is not a valid URL; it needs a scheme, and any of / ? # %% in a password must be percent-encoded", field)
	}
	return nil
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
	moveCredentialsToHeader(config)
	if strings.Contains(config.Host, "://") {
		config.Host = strings.TrimSuffix(config.Host, "/")
	} else if server, _, err := rest.DefaultServerUrlFor(config); err == nil {
		config.Host = server.String()
	}
	api, err := kube.NewClient(config)
	return config, api, err
}

// moveCredentialsToHeader sends what net/http would for a URL with a user, and keeps it out of the URL, which errors quote.
func moveCredentialsToHeader(config *rest.Config) {
	server, err := url.Parse(config.Host)
	if err != nil || server.User == nil {
		return
	}
	user := server.User.Username()
	password, _ := server.User.Password()
	server.User = nil
	config.Host, config.BearerToken, config.BearerTokenFile, config.ExecProvider = server.String(), "", "", nil
	config.Username, config.Password = user, password
}
