package upstream

import (
	"context"
	"errors"

	"mcpedge/router/internal/call"
	"mcpedge/router/internal/wire"
)

// exchangeOnShared sends a request on a transport where one stream carries all
// responses, and waits for the stream's reader to find its own.
func exchangeOnShared(x *exchange, send func(context.Context, *wire.Message) error) (*wire.Message, error) {
	c := x.conn
	answered := make(chan answer, 1)
	c.mu.Lock()
	x.answer = answered
	c.mu.Unlock()
	if err := send(x.ctx, &x.message); err != nil {
		return nil, err
	}
	select {
	case a := <-answered:
		return a.reply, a.err
	case <-x.ctx.Done():
		return nil, errClosedAfterSending
	case <-c.life.Done():
	}
	select {
	case a := <-answered: // the node's last words
		return a.reply, a.err
	default:
		return nil, call.AsError(context.Cause(c.life)).AfterSending()
	}
}

var errClosedAfterSending = call.AsError(errClosed).AfterSending()

// readShared hands out the messages of a shared stream until it ends, and returns why it did.
func (c *Conn) readShared(next func() (*wire.Buffer, error)) error {
	for {
		data, err := next()
		if tooLarge, ok := errors.AsType[*wire.TooLargeError](err); ok {
			c.settle(tooLarge.ID, answer{err: unreadable(err)})
			continue
		}
		if err != nil {
			return err
		}
		err = data.EachMessage(c.options.Limits.MaxDepth, func(message *wire.Message) {
			if !message.IsResponse() {
				c.route(message)
			} else if message.ID != nil {
				c.settle(message.ID, answer{reply: message})
			}
		})
		if err == nil {
			continue
		}
		// What has no sign of being a response is a banner or a stray log line.
		if id := wire.FindResponseID(data.Bytes()); id != nil {
			c.settle(id, answer{err: unreadable(err)})
		} else {
			_, _ = c.options.Output.Write(append(data.Bytes(), '\n'))
		}
	}
}

// settle gives an answer to the exchange with an ID. Without an ID it can be
// anybody's, and all calls get it rather than wait for their timeouts.
func (c *Conn) settle(id wire.Value, a answer) {
	number, _ := id.Int()
	c.mu.Lock()
	defer c.mu.Unlock()
	if id != nil {
		c.pending[number].offer(a)
		return
	}
	for _, x := range c.pending {
		if x.listener == nil {
			x.offer(a)
		}
	}
}

func (x *exchange) offer(a answer) {
	if x == nil {
		return
	}
	select {
	case x.answer <- a:
	default: // it has been answered, or is not yet sent
	}
}
