using System;
using System.Collections.Generic;
using System.Net.WebSockets;
using System.Threading;
using System.Threading.Tasks;

namespace Throng
{
    /// <summary>A whole message of a socket.</summary>
    internal sealed class Packet
    {
        public byte[] Data = Array.Empty<byte>();
        public int Count;
        public bool IsText;
        public double ArrivedAt;
    }

    /// <summary>A connection that is polled. No method but Wait blocks.</summary>
    internal interface ISocket : IDisposable
    {
        bool Opened { get; }

        /// <summary>When it opened or bytes last came, be they only part of a message.</summary>
        double HeardAt { get; }

        /// <summary>Copies a message, and sends it once the socket is open. A failure shows in Receive.</summary>
        void Send(ArraySegment<byte> message, bool isText);

        /// <summary>Returns the next message, good until the next call, or null. After the last, it throws why the connection ended.</summary>
        Packet Receive();

        /// <summary>Blocks until Receive has something, or the time is over.</summary>
        void Wait(TimeSpan time);
    }

    /// <summary>Runs a WebSocket on the thread pool. It is the only part of a client that other threads touch.</summary>
    internal sealed class PolledSocket : ISocket
    {
        // When so much waits for Receive, reading stops and the node merges frames.
        private const int MaxReceived = 256, MaxReceivedBytes = 8 << 20;
        private const int MaxUnsent = 1024;
        // A read must be short enough to show that a slow link works.
        private const int ReadSize = 8 << 10;

        private readonly ClientWebSocket socket = new ClientWebSocket();
        private readonly CancellationTokenSource closing = new CancellationTokenSource();
        private readonly SemaphoreSlim room = new SemaphoreSlim(0), work = new SemaphoreSlim(0);
        private readonly string address;

        // The gate guards all that follows.
        private readonly object gate = new object();
        private readonly Queue<Packet> received = new Queue<Packet>(), unsent = new Queue<Packet>();
        private readonly Stack<Packet> spare = new Stack<Packet>();
        private Packet lent;
        private long receivedBytes;
        private bool full, opened;
        private double heardAt;
        private ThrongException failure;

        public PolledSocket(string address, Action<ClientWebSocketOptions> configure)
        {
            this.address = address;
            configure?.Invoke(socket.Options);
            _ = Task.Run(Run);
        }

        public bool Opened
        {
            get
            {
                lock (gate)
                {
                    return opened;
                }
            }
        }

        public double HeardAt
        {
            get
            {
                lock (gate)
                {
                    return heardAt;
                }
            }
        }

        public void Send(ArraySegment<byte> message, bool isText)
        {
            lock (gate)
            {
                if (unsent.Count == MaxUnsent)
                {
                    failure ??= ThrongException.Unavailable($"{address} has stopped reading");
                    return;
                }
                Packet packet = Rent();
                Bytes.Grow(ref packet.Data, message.Count);
                Buffer.BlockCopy(message.Array, message.Offset, packet.Data, 0, message.Count);
                (packet.Count, packet.IsText) = (message.Count, isText);
                unsent.Enqueue(packet);
            }
            work.Release();
        }

        public Packet Receive()
        {
            lock (gate)
            {
                if (lent != null)
                {
                    spare.Push(lent);
                }
                lent = received.Count > 0 ? received.Dequeue() : null;
                receivedBytes -= lent?.Count ?? 0;
                if (full)
                {
                    full = false;
                    room.Release();
                }
                return lent == null && failure != null ? throw failure : lent;
            }
        }

        public void Wait(TimeSpan time)
        {
            lock (gate)
            {
                if (received.Count == 0 && failure == null)
                {
                    Monitor.Wait(gate, time);
                }
            }
        }

        public void Dispose() => closing.Cancel();

        private Packet Rent()
        {
            lock (gate)
            {
                return spare.Count > 0 ? spare.Pop() : new Packet();
            }
        }

        private async Task Run()
        {
            Exception cause = null;
            try
            {
                await socket.ConnectAsync(new Uri("ws" + address.Substring("http".Length) + "/ws"), closing.Token).ConfigureAwait(false);
                lock (gate)
                {
                    (opened, heardAt) = (true, Clock.Now);
                }
                using (closing.Token.Register(socket.Abort))
                {
                    _ = Write();
                    while (await Read().ConfigureAwait(false) is Packet packet)
                    {
                        await Deliver(packet).ConfigureAwait(false);
                    }
                }
            }
            catch (Exception e)
            {
                // Each runtime has its own exceptions for a broken connection.
                cause = e;
            }
            lock (gate)
            {
                string message = opened ? $"the connection to {address} is lost" : $"cannot reach {address}: {cause?.GetBaseException().Message}";
                failure ??= cause as ThrongException ?? ThrongException.Unavailable(message, cause);
                Monitor.PulseAll(gate);
            }
            closing.Cancel();
            socket.Dispose();
        }

        private async Task<Packet> Read()
        {
            Packet packet = Rent();
            for (packet.Count = 0; packet.Count <= FrameParts.MaxBytes - ReadSize;)
            {
                Bytes.Grow(ref packet.Data, packet.Count + ReadSize);
                var rest = new ArraySegment<byte>(packet.Data, packet.Count, ReadSize);
                WebSocketReceiveResult result = await socket.ReceiveAsync(rest, CancellationToken.None).ConfigureAwait(false);
                packet.Count += result.Count;
                packet.IsText = result.MessageType == WebSocketMessageType.Text;
                packet.ArrivedAt = Clock.Now;
                lock (gate)
                {
                    heardAt = packet.ArrivedAt;
                }
                if (result.EndOfMessage)
                {
                    return result.MessageType == WebSocketMessageType.Close ? null : packet;
                }
            }
            throw ThrongException.Malformed($"it has more than {FrameParts.MaxBytes >> 20} MiB");
        }

        private Task Deliver(Packet packet)
        {
            lock (gate)
            {
                received.Enqueue(packet);
                receivedBytes += packet.Count;
                Monitor.PulseAll(gate);
                full = received.Count >= MaxReceived || receivedBytes >= MaxReceivedBytes;
                return full ? room.WaitAsync(closing.Token) : Task.CompletedTask;
            }
        }

        private async Task Write()
        {
            try
            {
                while (true)
                {
                    await work.WaitAsync(closing.Token).ConfigureAwait(false);
                    Packet packet;
                    lock (gate)
                    {
                        packet = unsent.Dequeue();
                    }
                    WebSocketMessageType type = packet.IsText ? WebSocketMessageType.Text : WebSocketMessageType.Binary;
                    await socket.SendAsync(new ArraySegment<byte>(packet.Data, 0, packet.Count), type, true, CancellationToken.None).ConfigureAwait(false);
                    lock (gate)
                    {
                        spare.Push(packet);
                    }
                }
            }
            catch (Exception)
            {
                // The reader reports the loss. It may first get the node's own word on why.
            }
        }
    }
}
