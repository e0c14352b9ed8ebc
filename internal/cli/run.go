package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale"
	"github.com/podscale/podscale/autoscaler/jobs"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/document"
)

// submitGrace lets an interrupted `run` remove a cluster that has no autoscaler yet.
const submitGrace = time.Minute

// runFlags are the flags of `run` that are not fields of its request.
type runFlags struct {
	jobs.Request
	env     []string
	retries int
	detach  bool
}

func (a *app) run() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run [FILE] [-- COMMAND...]",
		Short: "Run a command as a job, on a cluster of its own or on one that is up",
		Long: "Run a command as a job, follow its output, and exit with its code. Ctrl-C only stops following.\n" +
			"FILE is a cluster file, a RayJob or a DaskJob. The job gets a cluster of its own, which goes when it\n" +
			"ends, unless --on names one.",
		Example: "  podscale run cluster.yaml --workdir . -- python train.py\n" +
			"  podscale run --on train -d --env SEED=1 --retries 2 -- python -m sweep\n" +
			"  podscale run rayjob.yaml",
		Args: func(command *cobra.Command, args []string) error {
			files, _ := splitAtDash(command, args)
			if len(files) > 1 || len(files) == 0 && f.On == "" {
				return errors.New("usage: podscale run FILE -- COMMAND..., or podscale run --on CLUSTER -- COMMAND")
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.On, "on", "", "run on this `cluster`, which is up and stays")
	flags.StringVar(&f.Name, "job", "", "the job's `name` (default: made from the cluster's)")
	flags.BoolVarP(&f.detach, "detach", "d", false,
		"print the job's name and return, once its cluster has taken it over")
	flags.StringVar(&f.Workdir, "workdir", "",
		"a `folder` for the driver and the workers, without what .gitignore lists")
	flags.StringArrayVarP(&f.env, "env", "e", nil,
		"a variable for the driver and the workers, as `NAME=VALUE`; a NAME alone takes its value from here")
	flags.StringVar(&f.Pip, "pip", "", "a requirements `file` to install for the driver and the workers")
	flags.IntVar(&f.retries, "retries", 0, "how often the command may be run again after a failure")
	flags.DurationVar(&f.Deadline, "deadline", 0, "stop the job this long after its command first started")
	flags.DurationVar(&f.StartTimeout, "start-timeout", 0,
		"fail the job if an attempt takes longer to start (default 30m)")
	flags.DurationVar(&f.Keep, "keep", 0, "leave the job's own cluster up this long after a failure")
	addOptionalTimeoutFlag(command)
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if strings.HasPrefix(err.Error(), "unknown") {
			return fmt.Errorf("%w; put -- before the job's command", err)
		}
		return err
	})
	command.RunE = func(command *cobra.Command, args []string) error {
		if flags.Changed("retries") {
			f.Retries = &f.retries
		}
		var files []string
		files, f.Command = splitAtDash(command, args)
		if err := errors.Join(f.readEnv(), a.readJobFiles(command.Context(), &f.Request, files)); err != nil {
			return err
		}
		if len(f.Command) == 1 && strings.Contains(f.Command[0], " ") {
			a.log.Warn("the command is one word with spaces, and no shell reads it; for that, put `sh -c` before it")
		}
		return a.runJob(command.Context(), f)
	}
	return command
}

func splitAtDash(command *cobra.Command, args []string) (before, after []string) {
	if dash := command.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

func (f *runFlags) readEnv() error {
	f.Env = map[string]string{}
	for _, pair := range f.env {
		name, value, found := strings.Cut(pair, "=")
		if !found { // The prefix is for a variable such as HOME, which would also change how this command runs.
			value, found = os.LookupEnv("PODSCALE_JOB_ENV_" + name)
		}
		if !found {
			value, found = os.LookupEnv(name)
		}
		if !found && name == strings.ToUpper(name) {
			return usagef("--env %s: that variable is not set here; give it as NAME=VALUE", name)
		}
		if !found { // The text is not quoted, since it may be a secret that has lost its name.
			return usagef("--env needs NAME=VALUE, or the name of a variable that is set here")
		}
		f.Env[name] = value
	}
	return nil
}

// readJobFiles checks the file of a job, and the one that --on may name, and puts what they say into a request.
func (a *app) readJobFiles(ctx context.Context, request *jobs.Request, files []string) (err error) {
	if len(files) > 0 {
		request.File, _, err = a.readCluster(ctx, files[0])
		if err != nil {
			return err
		}
		if request.File == nil {
			return usagef("there is no file %q; to run on a cluster that is up, use --on", files[0])
		}
	}
	where := request.File
	if request.On != "" {
		var ofCluster *config.Cluster
		ofCluster, request.On, err = a.readCluster(ctx, request.On)
		if err != nil {
			return err
		}
		request.File = cmp.Or(request.File, ofCluster)
		where = cmp.Or(ofCluster, where)
	}
	// The commands that `run` suggests name the job and no file, so they must say where it is.
	if where != nil {
		blocks, _ := document.Parse(where.Provider)
		for _, block := range blocks {
			a.options.Namespace = cmp.Or(a.options.Namespace, document.Text(block, "namespace"))
			a.options.Context = cmp.Or(a.options.Context, document.Text(block, "context"))
			a.options.Kubeconfig = cmp.Or(a.options.Kubeconfig, document.Text(block, "kubeconfig"))
		}
	}
	a.options.Name = ""
	return nil
}

// readCluster returns the name of the cluster that an argument stands for, and its file if it is one.
func (a *app) readCluster(ctx context.Context, fileOrName string) (*config.Cluster, string, error) {
	cluster, err := podscale.Open(ctx, fileOrName, a.options)
	if err != nil {
		return nil, "", err
	}
	defer cluster.Close()
	return cluster.File(), cluster.Name(), nil
}

func (a *app) runJob(ctx context.Context, f runFlags) error {
	client, err := podscale.OpenJobs(ctx, f.File, a.options)
	if err != nil {
		return err
	}
	defer client.Close()
	a.life.grace.Store(int64(submitGrace))
	job, err := client.Submit(ctx, f.Request)
	a.life.grace.Store(int64(defaultGrace))
	if err != nil && job.Name != "" {
		a.log.Infof("job %s has the state %s; see `%s`", job.Name, job.State, a.commandLine("jobs status", job.Name))
		return fmt.Errorf("job %s: %v", job.Name, err) // Whatever its kind, this is no usage error.
	}
	if err != nil {
		return err
	}
	a.warnOfClusterLeftUp(f, job)
	if f.detach {
		a.log.Infof("`%s` follows the job", a.commandLine("jobs logs", job.Name, "-f"))
		return a.print(job, func() string { return job.Name + "\n" })
	}

	a.log.Infof("job %s no longer needs this command; Ctrl-C only stops following", job.Name)
	out := a.console.Stdout
	if a.output != "" { // The result is what goes to standard output.
		out = a.console.Stderr
	}
	result, err := client.Follow(ctx, job.Name, out)
	if err != nil {
		a.log.Infof("job %s goes on; `%s` follows it, and `%s` ends it", job.Name,
			a.commandLine("jobs logs", job.Name, "-f"), a.commandLine("jobs cancel", job.Name))
		return err
	}
	return a.reportResult(result)
}

// warnOfClusterLeftUp says at the start what a file leaves running, since its user may not be there at the end.
func (a *app) warnOfClusterLeftUp(f runFlags, job jobs.Job) {
	if !job.OwnsCluster || f.File.Job == nil {
		return
	}
	var when []string
	if f.File.Job.AfterSuccess.LeaveCluster {
		when = append(when, "succeeds")
	}
	if f.File.Job.AfterFailure.LeaveCluster && f.Keep == 0 {
		when = append(when, "fails")
	}
	if len(when) > 0 {
		a.log.Warnf("the file leaves cluster %s up when the job %s; `%s` removes it",
			job.Cluster, strings.Join(when, " or "), a.commandLine("down", job.Cluster))
	}
}
