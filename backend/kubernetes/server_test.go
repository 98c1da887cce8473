package kubernetes_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/fleetkit/fleetkit/internal/testenv"
)

const patience, pace = 2 * time.Minute, 20 * time.Millisecond

// cluster is a control plane on loopback with one node, in zone "a", that runs
// nothing. The backend connects as a user who has only the rules of role.yaml.
type cluster struct {
	admin *rest.RESTClient
	user  *rest.Config
}

func kubeProgram(t *testing.T, name string) string {
	t.Helper()
	return testenv.Program(t, name, "micromamba create -p /opt/kubernetes -c conda-forge kubernetes-server=1.34", "/opt/kubernetes/bin/"+name)
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	ctx, dir := t.Context(), t.TempDir()
	apiServer, etcd := kubeProgram(t, "kube-apiserver"), testenv.Program(t, "etcd", "apt-get install etcd-server")
	testenv.Long(t)
	storage, peer, address := testenv.FreeAddress(t), "http://"+testenv.FreeAddress(t), testenv.FreeAddress(t)
	testenv.Serve(t, exec.CommandContext(context.WithoutCancel(ctx), etcd, "--data-dir", dir+"/etcd",
		"--listen-client-urls", "http://"+storage, "--advertise-client-urls", "http://"+storage,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer), storage)

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	adminToken, userToken := rand.Text(), rand.Text()
	for name, content := range map[string][]byte{
		"sa.key":     pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
		"tokens.csv": fmt.Appendf(nil, "%s,admin,1,system:masters\n%s,host,2\n", adminToken, userToken),
		"kubeconfig": fmt.Appendf(nil, `{"current-context":"c","contexts":[{"name":"c","context":{"cluster":"c","user":"c"}}],
			"clusters":[{"name":"c","cluster":{"server":"https://%s","certificate-authority":%q}}],
			"users":[{"name":"c","user":{"token":%q}}]}`, address, dir+"/certs/apiserver.crt", adminToken),
	} {
		require.NoError(t, os.WriteFile(dir+"/"+name, content, 0o600))
	}
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	testenv.Serve(t, exec.CommandContext(context.WithoutCancel(ctx), apiServer, "--etcd-servers", "http://"+storage,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--cert-dir", dir+"/certs", "--token-auth-file", dir+"/tokens.csv", "--authorization-mode", "RBAC",
		"--service-cluster-ip-range", "10.0.0.0/24", "--service-account-issuer", "https://localhost",
		"--service-account-key-file", dir+"/sa.key", "--service-account-signing-key-file", dir+"/sa.key",
		"--disable-admission-plugins", "ServiceAccount,TaintNodesByCondition", "--watch-cache=false"), address)

	c := &cluster{user: &rest.Config{
		Host: "https://" + address, BearerToken: userToken, TLSClientConfig: rest.TLSClientConfig{CAFile: dir + "/certs/apiserver.crt"},
	}}
	scheme, config := runtime.NewScheme(), rest.CopyConfig(c.user)
	require.NoError(t, corev1.AddToScheme(scheme))
	config.BearerToken, config.QPS, config.APIPath, config.GroupVersion = adminToken, -1, "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		c.admin, err = rest.RESTClientFor(config) // it fails until the certificate is written
		require.NoError(t, err)
		require.NoError(t, c.admin.Get().AbsPath("/readyz").Do(ctx).Error())
	}, patience, 5*pace)

	for name, more := range map[string][]string{
		"kube-scheduler":          nil,
		"kube-controller-manager": {"--controllers", "deployment,replicaset,resourcequota"},
	} {
		args := append([]string{"--kubeconfig", dir + "/kubeconfig", "--leader-elect=false", "--secure-port", "0"}, more...)
		cmd := exec.CommandContext(ctx, kubeProgram(t, name), args...)
		require.NoError(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() })
	}
	c.create(t, "/api/v1/nodes", `{"metadata":{"name":"node","labels":{"topology.kubernetes.io/zone":"a"}},
		"status":{"allocatable":{"pods":"1000"}}}`)

	// The scheduler is running once it has bound a pod.
	first := c.namespace(t)
	c.create(t, first.path("pods"), `{"metadata":{"name":"first"},"spec":{"containers":[{"name":"c","image":"i"}]}}`)
	require.Eventually(t, func() bool { return first.pods()[0].Spec.NodeName != "" }, patience, pace)
	return c
}

// create posts an object, as JSON or YAML.
func (c *cluster) create(t *testing.T, path, object string) {
	t.Helper()
	require.NoError(t, c.admin.Post().AbsPath(path).SetHeader("Content-Type", "application/yaml").Body([]byte(strings.ReplaceAll(object, "\t", " "))).Do(t.Context()).Error())
}

func (c *cluster) patch(path, patch string) error {
	return c.admin.Patch(types.StrategicMergePatchType).AbsPath(path).Body([]byte(patch)).Do(context.Background()).Error()
}

type namespace struct {
	*cluster
	name string
}

func (c *cluster) namespace(t *testing.T) namespace {
	t.Helper()
	n := namespace{c, "n" + strings.ToLower(rand.Text())}
	role, err := os.ReadFile("role.yaml")
	require.NoError(t, err)
	rbac := "/apis/rbac.authorization.k8s.io/v1/namespaces/" + n.name
	c.create(t, "/api/v1/namespaces", `{"metadata":{"name":"`+n.name+`"}}`)
	c.create(t, rbac+"/roles", string(role))
	c.create(t, rbac+"/rolebindings", `{"metadata":{"name":"host"},"roleRef":{"kind":"Role","name":"fleetkit"},"subjects":[{"kind":"User","name":"host"}]}`)
	require.Eventually(t, func() bool {
		_, err := n.compute(t, 0).Identity(t.Context())
		return err == nil
	}, patience, pace, "the role did not take effect")
	return n
}

func (n namespace) path(rest string) string { return "/api/v1/namespaces/" + n.name + "/" + rest }

func (n namespace) pods() []corev1.Pod {
	var list corev1.PodList
	_ = n.admin.Get().AbsPath(n.path("pods")).Do(context.Background()).Into(&list)
	return list.Items
}

const readyStatus = `{"status":{"phase":"Running","podIP":"192.0.2.1","conditions":[{"type":"Ready","status":"True"}]}}`

// actAsKubelet makes bound pods ready, and finishes their deletion, until the test ends.
func (n namespace) actAsKubelet(t *testing.T) {
	var kubelet sync.WaitGroup
	t.Cleanup(kubelet.Wait)
	kubelet.Go(func() {
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(pace) {
			for _, pod := range n.pods() {
				if path := n.path("pods/" + pod.Name); pod.DeletionTimestamp != nil {
					_ = n.admin.Delete().AbsPath(path).Param("gracePeriodSeconds", "0").Do(ctx).Error()
				} else if pod.Spec.NodeName != "" && pod.Status.Phase == corev1.PodPending {
					_ = n.patch(path+"/status", readyStatus)
				}
			}
		}
	})
}

// limit gives the namespace a quota of pods.
func (n namespace) limit(t *testing.T, pods int) {
	t.Helper()
	n.create(t, n.path("resourcequotas"), fmt.Sprintf(`{"metadata":{"name":"pods"},"spec":{"hard":{"pods":"%d"}}}`, pods))
	probe := []byte(`{"metadata":{"name":"probe"},"spec":{"containers":[{"name":"c","image":"i"}]}}`)
	require.Eventually(t, func() bool {
		var quota corev1.ResourceQuota
		_ = n.admin.Get().AbsPath(n.path("resourcequotas/pods")).Do(t.Context()).Into(&quota)
		err := n.admin.Post().AbsPath(n.path("pods")).Param("dryRun", "All").Body(probe).Do(t.Context()).Error()
		return len(quota.Status.Used) > 0 && (err == nil) == (pods > 0)
	}, patience, pace, "the quota did not take effect")
}
