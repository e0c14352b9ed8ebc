package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// leftovers lists what a sandbox could leave on the machine.
func leftovers(t *testing.T, dir string) string {
	t.Helper()
	var found []string
	folders, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range folders {
		if folder, _ := os.Readlink(link); strings.HasPrefix(folder, dir) {
			found = append(found, "process "+link)
		}
	}
	if _, err := os.Stat(dir); err == nil {
		found = append(found, "folder "+dir)
	}
	mounts, _ := os.ReadFile("/proc/self/mounts")
	interfaces, _ := filepath.Glob("/sys/class/net/*")
	return strings.Join(append(append(found, string(mounts)), interfaces...), "\n")
}

func TestEndingASandboxLeavesNoProcessMountOrInterface(t *testing.T) {
	for tier, end := range map[string]func(*Sandbox) error{
		"control-plane": (*Sandbox).Stop,
		"node":          (*Sandbox).Interrupt,
	} {
		t.Run(tier, func(t *testing.T) {
			before := leftovers(t, "/no-such-folder")
			s := Start(t, "-tier", tier)
			Must(t, s.process.Process.Signal(syscall.SIGPIPE)) // a broken connection must not end it
			s.Kubectl(t, "", "run", "guest", "--image", BusyboxImage, "--", "sleep", "31415926")
			s.Kubectl(t, "", "wait", "pod/guest", "--for=condition=Ready", "--timeout=3m")
			if tier == "node" {
				resizesNoPod(t, s)
			}
			dir := filepath.Dir(s.Kubeconfig)
			if leftovers(t, dir) == before {
				t.Fatal("the check does not see a running sandbox")
			}
			Must(t, end(s))
			if after := leftovers(t, dir); after != before {
				t.Errorf("before:\n%s\nafter:\n%s", before, after)
			}
			commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
			for _, file := range commands {
				if command, _ := os.ReadFile(file); string(command) == "sleep\x0031415926\x00" {
					t.Errorf("the pod's process is still there: %s", file)
				}
			}
		})
	}
}

// resizesNoPod checks that the node refuses to resize a pod. A kubelet that manages no cgroups crashes on a resize,
// and it can start one even if nobody has asked for it.
func resizesNoPod(t *testing.T, s *Sandbox) {
	t.Helper()
	if !strings.Contains(s.Kubectl(t, "", "get", "--raw", "/api/v1"), "pods/resize") {
		t.Log("this Kubernetes resizes no pods")
		return
	}
	pod := `{"spec": {"containers": [{"name": "sized", "resources": {"requests": {"cpu": "%s"}}}]}}`
	s.Kubectl(t, "", "run", "sized", "--image", BusyboxImage,
		"--override-type=strategic", "--overrides", fmt.Sprintf(pod, "10m"), "--", "sleep", "1000")
	s.Kubectl(t, "", "wait", "pod/sized", "--for=condition=Ready", "--timeout=3m")
	_, err := s.TryKubectl("", "patch", "pod/sized", "--subresource=resize", "--patch", fmt.Sprintf(pod, "20m"))
	if err == nil || !strings.Contains(err.Error(), "without support for resize") {
		t.Errorf("the node does not refuse a resize: %v", err)
	}
}

func TestWithoutACondaToolItSaysWhatToInstall(t *testing.T) {
	file := filepath.Join(t.TempDir(), "never-installed.yml")
	Must(t, os.WriteFile(file, []byte("dependencies: [etcd]\n"), 0o600))
	program := filepath.Join(Build(t, "./test/sandbox/cmd/sandbox"), "sandbox")
	cmd := exec.Command(program, "-tier", "control-plane", "-kubernetes", file)
	cmd.Env = []string{"PATH=" + t.TempDir()}
	out, err := cmd.CombinedOutput()
	if err == nil || !strings.Contains(string(out), "install micromamba, mamba or conda") {
		t.Errorf("got %v: %s", err, out)
	}
}
