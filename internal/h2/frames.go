package h2

import (
	"errors"
	"net/http"

	"golang.org/x/net/http2"

	"github.com/weirproxy/weir/internal/clock"
)

const (
	errProtocol    = http2.ConnectionError(http2.ErrCodeProtocol)
	errFlowControl = http2.ConnectionError(http2.ErrCodeFlowControl)
	maxSettings    = 100
)

// readFrame returns an error if the connection ends.
func (c *Conn) readFrame() error {
	head, err := c.frames.ReadFrameHeader()
	if errors.Is(err, http2.ErrFrameTooLarge) {
		return http2.ConnectionError(http2.ErrCodeFrameSize)
	} else if err != nil {
		return err
	}
	if head.Type == http2.FrameHeaders {
		c.mu.Lock()
		c.inHeader = true
		_ = c.link.SetReadDeadline(clock.Now().Add(c.host.Limits().HeaderTimeout)) // a closed socket fails the read
		c.mu.Unlock()
	}
	frame, err := c.frames.ReadFrameForHeader(head)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		err = c.take(frame)
	}
	if fault, ok := errors.AsType[http2.StreamError](err); ok {
		err = c.refuse(head, fault.Code)
	}
	if err != nil {
		return err
	}
	c.inHeader = false
	c.arm()
	for c.out.size() > 4*batchSize { // so a client that does not read cannot have answers pile up
		c.moved.Wait()
	}
	return c.out.err
}

// take acts on a frame. Those for streams that have closed may have been on their way, and are dropped (RFC 9113, 5.1).
func (c *Conn) take(frame http2.Frame) error {
	id := frame.Header().StreamID
	switch f := frame.(type) {
	case *http2.SettingsFrame:
		return c.takeSettings(f)
	case *http2.PriorityFrame:
		if f.StreamDep == id {
			return errProtocol
		}
		return nil
	case *http2.UnknownFrame:
		return nil
	}
	if !c.greeted || id > 0 && (id%2 == 0 || id > c.lastID && frame.Header().Type != http2.FrameHeaders && !c.leaving) {
		return errProtocol
	}
	s := c.streams[id]
	switch f := frame.(type) {
	case *http2.MetaHeadersFrame:
		return c.takeHeaders(f, s)
	case *http2.DataFrame:
		c.received += int(f.Length)
		if c.received >= connWindow/16 {
			_ = c.frames.WriteWindowUpdate(0, uint32(c.received))
			c.received = 0
		}
		if s != nil {
			return s.takeData(f)
		}
	case *http2.WindowUpdateFrame:
		return c.takeWindow(f, s)
	case *http2.RSTStreamFrame:
		if s != nil {
			s.abandon()
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			_ = c.frames.WritePing(true, f.Data)
		}
	case *http2.PushPromiseFrame:
		return errProtocol
	}
	return nil
}

func (c *Conn) takeSettings(f *http2.SettingsFrame) error {
	if f.IsAck() {
		return nil
	}
	if f.NumSettings() > maxSettings {
		return http2.ConnectionError(http2.ErrCodeEnhanceYourCalm)
	}
	before := c.streamsWindow
	err := f.ForeachSetting(func(s http2.Setting) error {
		switch s.ID {
		case http2.SettingInitialWindowSize:
			c.streamsWindow = int64(s.Val)
		case http2.SettingHeaderTableSize:
			c.announceTable = true
		}
		return s.Valid()
	})
	for _, s := range c.streams {
		s.window += c.streamsWindow - before
		if s.window > maxWindow {
			err = errFlowControl
		} else if s.window > 0 && c.streamsWindow > before {
			s.moved.Broadcast()
		}
	}
	if err == nil {
		c.greeted = true
		_ = c.frames.WriteSettingsAck()
	}
	return err
}

func (c *Conn) takeWindow(f *http2.WindowUpdateFrame, s *Stream) error {
	if f.StreamID == 0 {
		c.moved.Broadcast()
		c.window += int64(f.Increment)
		if c.window > maxWindow {
			return errFlowControl
		}
	} else if s != nil {
		s.moved.Broadcast()
		s.window += int64(f.Increment)
		if s.window > maxWindow {
			return fault(http2.ErrCodeFlowControl)
		}
	}
	return nil
}

// takeHeaders opens a stream, or ends the request of one that is open.
func (c *Conn) takeHeaders(f *http2.MetaHeadersFrame, s *Stream) error {
	isRequest := len(f.PseudoFields()) > 0
	switch method := f.PseudoValue("method"); {
	case s != nil:
		return s.takeTrailer(f)
	case f.StreamID <= c.lastID && isRequest:
		return errProtocol
	case f.StreamID <= c.lastID || c.leaving:
		return nil
	case len(c.streams) >= maxStreams:
		return fault(http2.ErrCodeRefusedStream)
	case f.Truncated:
	case f.Priority.StreamDep == f.StreamID, method == "", f.PseudoValue("status") != "", f.PseudoValue("protocol") != "",
		method != http.MethodConnect && (f.PseudoValue("path") == "" || f.PseudoValue("scheme") == ""):
		return fault(http2.ErrCodeProtocol)
	}
	s = &Stream{conn: c, id: f.StreamID, Head: f, window: c.streamsWindow, HasBody: !f.StreamEnded()}
	s.moved.L, s.requestEnded = &c.mu, !s.HasBody
	c.lastID, c.streams[s.id] = s.id, s
	if c.running < maxStreams {
		c.running++
		spawn(s)
	} else {
		c.waiting = append(c.waiting, s)
	}
	return nil
}

// fault is the error that ends the stream of the frame in hand.
func fault(code http2.ErrCode) error { return http2.StreamError{Code: code} }

// refuse resets a frame's stream.
func (c *Conn) refuse(frame http2.FrameHeader, code http2.ErrCode) error {
	id := frame.StreamID
	switch {
	case id%2 == 0, id > c.lastID && frame.Type != http2.FrameHeaders:
		return http2.ConnectionError(code)
	case c.streams[id] != nil:
		c.streams[id].abandon()
	case !c.leaving:
		c.lastID = max(c.lastID, id)
	}
	_ = c.frames.WriteRSTStream(id, code)
	return nil
}
