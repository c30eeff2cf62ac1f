package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"

	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/rest"
)

// maxStagingUsers limits the number of user directories checked. A superuser can read all of them.
const maxStagingUsers = 20

func checkHDFS(ctx context.Context, s *section, c config.Cluster, vms []config.VM) {
	const fixConnection = "start the NameNode, or correct webhdfs: it is the web address of each one, with dfs.webhdfs.enabled"
	web := rest.NewClient(c.WebHDFS, nil, nil).WithSigner(c.GetSigner())
	err := web.Get(ctx, "/webhdfs/v1/", url.Values{"op": {"GETFILESTATUS"}, "user.name": {c.User}}, new(struct{}))
	if err != nil {
		s.addErrors(err, fixConnection)
		s.addFinding(Unchecked, "run this again when it answers", "its DataNodes need the NameNode's web address")
	} else {
		s.addErrors(checkDataNodes(ctx, s, web, c, vms), fixConnection)
	}
	s.addErrors(checkStaging(s, c), "start the NameNode, or correct namenode: it is the address in fs.defaultFS")
}

func checkDataNodes(ctx context.Context, s *section, web *rest.Client, c config.Cluster, vms []config.VM) error {
	var reply struct {
		Beans []struct{ Safemode string }
	}
	if err := web.Get(ctx, "/jmx", url.Values{"qry": {"Hadoop:service=NameNode,name=NameNodeInfo"}, "user.name": {c.User}}, &reply); err != nil {
		return err
	}
	if len(reply.Beans) == 0 {
		return fmt.Errorf("the webhdfs server of cluster %s is not a NameNode: its /jmx response has no NameNodeInfo bean", c.Name)
	}
	if reply.Beans[0].Safemode != "" {
		s.addFinding(Warning, `start the DataNodes and wait, or run "hdfs dfsadmin -safemode leave"`, "the NameNode is in safe mode, so no job can be submitted")
	}
	live, err := hdfs.NewClient(c, nil).ListDataNodes(ctx)
	if err != nil {
		return err
	}
	allLive := true
	for _, vm := range vms {
		if _, isLive := live[vm.Name]; !isLive {
			allLive = false
			s.addFinding(Problem, `start it, or make dfs.datanode.hostname the VM's name: "hdfs dfsadmin -report" lists the names`, "no live DataNode is named %s", vm.Name)
		}
	}
	if allLive {
		s.addFinding(OK, "", "WebHDFS answers, and every VM has a live DataNode")
	}
	return nil
}

// checkStaging uses the NameNode's RPC port, as the coordinator does to read a job's splits.
func checkStaging(s *section, c config.Cluster) error {
	files, err := hdfs.NewClient(c, nil).OpenFileSystem()
	if err != nil {
		return err
	}
	defer files.Close()
	users, err := files.ReadDir(c.StagingDir)
	for _, user := range users[:min(len(users), maxStagingUsers)] {
		if _, failure := files.ReadDir(path.Join(c.StagingDir, user.Name(), ".staging")); errors.Is(failure, fs.ErrPermission) {
			err = failure
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		s.addFinding(Unchecked, "run a job, or set staging_dir to yarn.app.mapreduce.am.staging-dir", "the NameNode answers, and has no %s yet", c.StagingDir)
	case errors.Is(err, fs.ErrPermission):
		s.addFinding(Warning, "make the deployment's user an HDFS superuser", "%s cannot read jobs' splits, so they are placed from their requests alone: %v", c.User, err)
	case err != nil:
		return err
	default:
		s.addFinding(OK, "", "the NameNode answers, and %s can read %s", c.User, c.StagingDir)
	}
	return nil
}
