package cli

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetplan/fleetplan/internal/guard/leader"
	"github.com/fleetplan/fleetplan/internal/guard/metrics"
	"github.com/fleetplan/fleetplan/internal/guard/record"
	"github.com/fleetplan/fleetplan/internal/guard/roller"
	"github.com/fleetplan/fleetplan/internal/guard/webhook"
)

const strimziHelp = "also hand Strimzi's Kafka and ZooKeeper pods to its operator"

type serveOptions struct {
	listen, metricsListen, certFile, keyFile string
	strimzi                                  bool
	interval, lease, shutdownDelay           time.Duration
}

func serveCommand(c *common) *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the webhook and the roller", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.interval <= 0 || o.lease < time.Second {
				return errors.New("--interval must be above 0, and --lease at least 1s")
			}
			return failed(serve(cmd.Context(), c, o))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.listen, "listen", ":8443", "the webhook's `ADDRESS`")
	flags.StringVar(&o.metricsListen, "metrics-listen", ":8080", "the `ADDRESS` of /metrics, /healthz and /readyz")
	flags.StringVar(&o.certFile, "tls-cert", "/etc/fleetplan-guard/tls.crt", "the webhook's certificate `FILE`")
	flags.StringVar(&o.keyFile, "tls-key", "/etc/fleetplan-guard/tls.key", "the webhook's key `FILE`")
	flags.BoolVar(&o.strimzi, "strimzi", false, strimziHelp)
	flags.DurationVar(&o.interval, "interval", 5*time.Second, "how often to look at the guarded sets and the certificate")
	flags.DurationVar(&o.lease, "lease", 15*time.Second, "how long a silent leader keeps the lead")
	flags.DurationVar(&o.shutdownDelay, "shutdown-delay", 0, "how long to go on answering after SIGTERM, while the Service drops this replica")
	return cmd
}

func serve(ctx context.Context, c *common, o serveOptions) error {
	log, figures := slog.New(slog.NewTextHandler(os.Stderr, nil)), &metrics.Registry{}
	api, err := c.connect()
	if err != nil {
		return err
	}
	certificate := &webhook.Certificate{CertFile: o.certFile, KeyFile: o.keyFile, Metrics: figures, Log: log}
	if err := certificate.Load(); err != nil {
		return fmt.Errorf("the webhook's certificate: %w", err)
	}
	records := record.Store{API: api, Namespace: c.namespace}
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	reviews := http.NewServeMux()
	reviews.Handle("POST "+webhook.Path, &webhook.Handler{API: api, Records: records, Strimzi: o.strimzi, Metrics: figures, Log: log})
	broken := make(chan error, 2)
	secure, err := start(o.listen, reviews, &tls.Config{GetCertificate: certificate.Get}, log, broken)
	if err != nil {
		return err
	}
	defer secure.Close()
	plain, err := start(o.metricsListen, monitoring(ctx, figures), nil, log, broken)
	if err != nil {
		return err
	}
	defer plain.Close()
	log.Info("serving", "webhook", o.listen, "metrics", o.metricsListen, "strimzi", o.strimzi)

	host, _ := os.Hostname() // The random part is enough without it.
	election := &leader.Election{API: api, Namespace: c.namespace, Identity: host + "_" + rand.Text()[:8], Duration: o.lease, Log: log}
	rolling := &roller.Roller{API: api, Records: records, Interval: o.interval, Metrics: figures, Log: log}
	figures.Set(metrics.Leader, 0)
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { certificate.Follow(ctx, o.interval) })
	background.Go(func() {
		election.Run(ctx, func(term context.Context) {
			figures.Set(metrics.Leader, 1)
			defer figures.Set(metrics.Leader, 0)
			rolling.Run(term)
		})
	})

	select {
	case err := <-broken:
		stop()
		return err
	case <-ctx.Done():
	}
	log.Info("stopping")
	time.Sleep(o.shutdownDelay)
	finish, cancel := context.WithTimeout(context.WithoutCancel(ctx), webhook.Timeout)
	defer cancel()
	return secure.Shutdown(finish)
}

// monitoring stays ready while the API server is unreachable: a guard that then denies evictions is safer than none.
func monitoring(running context.Context, figures *metrics.Registry) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", figures)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if running.Err() != nil {
			http.Error(w, "stopping", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

func start(address string, handler http.Handler, config *tls.Config, log *slog.Logger, broken chan<- error) (*http.Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler: handler, TLSConfig: config, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadTimeout: webhook.Timeout, WriteTimeout: 2 * webhook.Timeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	go func() {
		if config != nil {
			broken <- server.ServeTLS(listener, "", "")
		} else {
			broken <- server.Serve(listener)
		}
	}()
	return server, nil
}
