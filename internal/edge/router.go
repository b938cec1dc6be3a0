package edge

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"

	"github.com/rein-harness/rein/internal/bus"
)

// Hopeless marks a handler's error that no retry can mend.
type Hopeless struct{ Err error }

func (h Hopeless) Error() string { return h.Err.Error() }

func hopeless(err error) bool {
	_, is := errors.AsType[Hopeless](err)
	_, panicked := errors.AsType[middleware.RecoveredPanicError](err)
	return is || panicked
}

// Consume handles a topic's messages until ctx ends. One that fails is tried a few times at once,
// and then comes again later. One that is Hopeless is set aside with its reason.
func Consume(ctx context.Context, link *bus.Edge, topic string, log *slog.Logger, handle message.NoPublishHandlerFunc) error {
	logger := watermill.NewSlogLoggerWithLevelMapping(log, map[slog.Level]slog.Level{slog.LevelInfo: slog.LevelDebug, slog.LevelError: slog.LevelDebug})
	router, err := message.NewRouter(message.RouterConfig{CloseTimeout: 5 * time.Second}, logger)
	if err != nil {
		return err
	}
	poison, err := middleware.PoisonQueueWithFilter(link, bus.TopicSetAside, hopeless)
	if err != nil {
		return err
	}
	retry := middleware.Retry{
		MaxRetries: 2, InitialInterval: 100 * time.Millisecond, MaxInterval: time.Second, Multiplier: 3,
		ShouldRetry: func(p middleware.RetryParams) bool { return !hopeless(p.Err) },
	}
	router.AddMiddleware(poison, retry.Middleware, middleware.Recoverer)
	router.AddConsumerHandler(topic, topic, link, handle)
	if err := router.Run(ctx); ctx.Err() == nil {
		return errors.Join(errors.New("the router stopped"), err)
	}
	return nil
}
