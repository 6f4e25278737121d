# shellcheck shell=bash
# A control plane and one node that runs pods. The tests get only the permissions in deploy/rbac.yaml;
# $HOME/admin.yaml has all of them, by a client certificate. $HOME/audit.jsonl lists xpflow's API requests.
: "${node_address:?}"
for fixed in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$fixed"; done

self_signed() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -keyout "$1.key" -out "$1.crt" "${@:2}" 2>/dev/null
}
self_signed server -subj /CN=kubernetes -addext subjectAltName=IP:127.0.0.1,DNS:api.test
self_signed admin -subj /O=system:masters/CN=admin
openssl genrsa -out accounts.key 2048 2>/dev/null

# kubeconfig FILE CREDENTIALS...
kubeconfig() {
    kubectl config --kubeconfig "$1" set-cluster here --server https://127.0.0.1:6443 --certificate-authority server.crt --embed-certs
    kubectl config --kubeconfig "$1" set-credentials me "${@:2}"
    kubectl config --kubeconfig "$1" set-context here --cluster here --user me --namespace lab
    kubectl config --kubeconfig "$1" use-context here
} >/dev/null
kubeconfig admin.yaml --client-certificate admin.crt --client-key admin.key
export KUBECONFIG=$HOME/admin.yaml

cat >audit.yaml <<END
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, users: ["system:serviceaccount:lab:xpflow"]}]
END
daemon etcd etcd --data-dir etcd
daemon api kube-apiserver --etcd-servers http://127.0.0.1:2379 --watch-cache=false --bind-address 127.0.0.1 \
    --advertise-address "$node_address" --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/24 \
    --tls-cert-file server.crt --tls-private-key-file server.key --client-ca-file admin.crt --authorization-mode RBAC \
    --service-account-issuer xpflow-tests --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --kubelet-preferred-address-types InternalIP --audit-policy-file audit.yaml --audit-log-path audit.jsonl

mkdir networks
echo '{"cniVersion": "0.3.1", "name": "lo", "type": "loopback"}' >networks/lo.conf
cat >containerd.toml <<END
version = 2
root = "$HOME/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[grpc]
  address = "$HOME/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/sandbox:1"
  disable_cgroup = true
  disable_apparmor = true
  restrict_oom_score_adj = true
  cni.conf_dir = "$HOME/networks"
END
daemon containerd containerd --config containerd.toml

# No registry can be reached, so the image is assembled locally: the programs, their libraries, fonts and busybox.
mkdir -p image/root/{bin,tmp,usr/local}
cp -r ../optimised/. image/root/usr/local
ldd /bin/bash ../optimised/bin/* ../optimised/lib/xpflow/*.so | awk '$2 == "=>" { print $3 } $1 ~ /^\/.*ld-/ { print $1 }' | sort -u |
    xargs -n 1 cp -L --parents -t image/root
cp -rL --parents /etc/fonts /usr/share/fonts/truetype/dejavu /etc/ld.so.cache image/root
cp /bin/bash "$(command -v busybox)" image/root/bin
for applet in $(busybox --list); do [ -e "image/root/bin/$applet" ] || ln -s busybox "image/root/bin/$applet"; done
tar -C image/root -cf image/layer.tar .
jq -n --arg layer "sha256:$(sha256sum <image/layer.tar | cut -d' ' -f1)" --arg machine "$(dpkg --print-architecture)" \
    '{os: "linux", architecture: $machine, rootfs: {type: "layers", diff_ids: [$layer]},
      config: {Env: ["PATH=/usr/local/bin:/bin"], Cmd: ["sleep", "inf"]}}' >image/config.json
jq -n --arg usual "docker.io/library/$(xpflow --version | tr ' ' :)" \
    '[{Config: "config.json", Layers: ["layer.tar"], RepoTags: ["localhost/sandbox:1", $usual]}]' >image/manifest.json
wait_until test -S containerd.sock
tar -C image -c manifest.json config.json layer.tar | ctr --address containerd.sock --namespace k8s.io images import - >/dev/null
rm -r image

wait_until kubectl get --raw /readyz
daemon controllers kube-controller-manager --kubeconfig admin.yaml --secure-port 0 --leader-elect=false \
    --service-account-private-key-file accounts.key --root-ca-file server.crt --flex-volume-plugin-dir "$HOME/volumes"
daemon scheduler kube-scheduler --kubeconfig admin.yaml --secure-port 0 --leader-elect=false
cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: $node_address
containerRuntimeEndpoint: unix://$HOME/containerd.sock
volumePluginDir: $HOME/volumes
featureGates: {KubeletInUserNamespace: true}
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
failSwapOn: false
healthzPort: 0
oomScoreAdj: 0
resolvConf: ""
END
daemon kubelet kubelet --config kubelet.yaml --kubeconfig admin.yaml --root-dir "$HOME/kubelet" --cert-dir "$HOME/kubelet-keys" \
    --hostname-override node --node-ip "$node_address"

kubectl create namespace lab >/dev/null
kubectl apply -f "$XPFLOW_TEST_SOURCE/deploy/rbac.yaml" >/dev/null
kubectl create token xpflow --duration 2h >user.token
kubeconfig user.yaml --token "$(cat user.token)"
wait_until kubectl get serviceaccount default
wait_until kubectl wait --for condition=Ready node/node --timeout 1s
export KUBECONFIG=$HOME/user.yaml

# This node has no pod network, and the tests have no permission to list nodes.
mkdir -p .config/xpflow
echo 'kubernetes: {workers: 2, largest: {cpus: 2, memory: 8G, gpus: 0}, pod: {hostNetwork: true}}' >.config/xpflow/executors.yaml
