package report

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/results"
)

// writtenFile lists the evidence that a run has written, which is all that the next run may remove. Each worker appends to it.
const (
	writtenFile      = ".plumbline-files"
	writtenSignature = `{"writtenBy":"plumbline"}`
)

// listEntry is a line of [writtenFile]. The last one for a name counts.
type listEntry struct {
	Name string `json:"name"`
	// SHA256 is empty until the file is whole.
	SHA256 string `json:"sha256,omitempty"`
}

func (w listEntry) appendTo(root *os.Root) error {
	list, err := root.OpenFile(writtenFile, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	line, _ := json.Marshal(w) // it has only strings
	// A line that a full disk cut short must not take the next one with it.
	_, err = list.Write(append([]byte("\n"), line...))
	return errors.Join(err, list.Close())
}

// listedFiles returns the files in the list that are still as they were written.
func listedFiles(root *os.Root) (names []string, _ error) {
	list, err := root.Open(writtenFile)
	if err != nil {
		return nil, err
	}
	defer list.Close()
	digests, lines := map[string]string{}, bufio.NewScanner(list)
	for lines.Scan() {
		var entry listEntry
		if json.Unmarshal(lines.Bytes(), &entry) == nil && entry.Name != "" {
			digests[entry.Name] = entry.SHA256
		}
	}
	for name, digest := range digests {
		if !isPlainFile(root, name) {
			continue
		}
		if now, err := digestOfFile(root, name); err == nil && (digest == "" || digest == now) {
			names = append(names, name)
		}
	}
	return names, lines.Err()
}

func digestOfFile(root *os.Root, name string) (string, error) {
	file, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return fmt.Sprintf("%x", digest.Sum(nil)), err
}

// inferredFiles is for a folder that has results and no list, as uploads often drop hidden files.
// It leaves out output.log and the workers' logs, since nothing tells whose they are.
func inferredFiles(root *os.Root, run results.Run) (names []string) {
	for _, result := range run.Specs {
		in := func(name string) string { return path.Join(result.Folder, name) }
		begins := func(name, start string) bool {
			return isPlainFile(root, in(name)) && strings.HasPrefix(startOf(root.FS(), in(name)), start)
		}
		if path.Clean(result.Folder) == "." {
			continue
		}
		var own []string
		recorded := begins(HistoryFile, `{"schemaVersion":`)
		if recorded {
			own = append(own, HistoryFile, TimelineFile)
		}
		// An attempt that broke before its recording began has the logs alone, and never just one of them.
		if recorded || result.Status == results.Errored && begins("kube-apiserver.log", "") && begins("kwok.log", "") {
			own = append(own, logsOfUnlistedRun(run)...)
		}
		for _, status := range []results.Status{results.Failed, results.Errored, results.KnownIssue} {
			if begins(FailureFile, strings.ToUpper(string(status))+" "+result.ID+" (") {
				own = append(own, FailureFile)
			}
		}
		if strings.HasPrefix(result.ID, "explore/") || strings.HasPrefix(result.ID, "shrink/") {
			own = append(own, CaseFile)
		}
		for _, name := range own {
			if isPlainFile(root, in(name)) {
				names = append(names, in(name))
			}
		}
	}
	return names
}

// isPlainFile is false for a link, and for what is reached through one.
func isPlainFile(root *os.Root, name string) bool {
	if !fs.ValidPath(name) || checkFolder(root, path.Dir(name)) != nil {
		return false
	}
	info, err := root.Lstat(name)
	return err == nil && info.Mode().IsRegular()
}

// checkFolder refuses a path on which there is anything but folders. It need not exist.
func checkFolder(root *os.Root, dir string) error {
	if dir == "." {
		return nil
	}
	if err := checkFolder(root, path.Dir(dir)); err != nil {
		return err
	}
	switch info, err := root.Lstat(dir); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case info.Mode()&fs.ModeSymlink != 0:
		return fmt.Errorf("its %s is a symbolic link, where plumbline needs a folder", dir)
	case !info.IsDir():
		return fmt.Errorf("its %s is a file, where plumbline needs a folder", dir)
	}
	return nil
}

// logsOfUnlistedRun names the logs that each attempt has in a folder without a list of its files.
func logsOfUnlistedRun(r results.Run) []string {
	if r.Shared() {
		return nil
	}
	common := []string{"audit.log", "etcd.log", "karpenter.log", "kube-apiserver.log", "kube-controller-manager.log", "kube-scheduler.log", "kwok.log"}
	further := map[string][]string{"kind": {"kubelet.log", "containerd.log"}, "aws": {"aws.log"}}
	return slices.Concat(common, further[r.Cluster], further[r.Provider])
}
