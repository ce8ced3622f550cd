using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;
using System.Text;

[assembly: InternalsVisibleTo("Throng.Client.Tests")]

namespace Throng
{
    /// <summary>How far a client has got.</summary>
    public enum ClientState
    {
        /// <summary>It has had no frame yet.</summary>
        Connecting,
        /// <summary>Frames are coming.</summary>
        Connected,
        /// <summary>It has lost its connection and looks for another. Inputs wait for that.</summary>
        Reconnecting,
        /// <summary>It has ended, and <see cref="Client.Error"/> says why.</summary>
        Closed,
    }

    /// <summary>
    /// A subscription that outlasts its connections: frames never go back in time, and each input is applied once.
    /// It is for one thread at a time. The mirror changes, and the events are raised, only inside <see cref="Poll()"/>.
    /// </summary>
    public sealed class Client : IDisposable
    {
        /// <summary>How many inputs may be sent and not yet applied.</summary>
        public const int MaxPending = 64;

        private const int MaxMessageBytes = 256 << 10;
        // A stream that never lets up must not hold the game loop.
        private const int MaxMessagesPerPoll = 1024;
        private const double WaitSliceSeconds = 0.01;

        private readonly Link link;
        private readonly Selections selections;
        private readonly Inputs inputs = new Inputs();
        private readonly ProtoWriter writer = new ProtoWriter();
        private readonly bool exact;

        // These are of the last welcome. The mirror's schema follows with the next frame.
        private Schema schema;
        private string world = "";
        // The world of the mirror's last frame.
        private string seenWorld = "";
        private bool leaving, polling;
        private ExceptionDispatchInfo handlerFailure;

        /// <summary>Makes a client. It starts to connect in the first Poll, so handlers that are added before then miss nothing.</summary>
        /// <exception cref="ArgumentException">There is no address, one is malformed, or the selection is too long.</exception>
        public Client(ClientOptions options)
            : this(options, Dialer(options), () => Clock.Now)
        {
        }

        internal Client(ClientOptions options, Func<string, ISocket> dial, Func<double> now)
        {
            link = new Link(options, dial);
            selections = new Selections(options.Selection ?? new Selection());
            exact = options.Exact;
            Now = now;
        }

        /// <summary>The mirror has its first schema, or a new one. It comes before the other events of that frame.</summary>
        public event Action<Schema> SchemaChanged;

        /// <summary>An entity is out of view. For each frame the order is Left, Entered, Updated, EventReceived, FrameApplied.</summary>
        public event Action<Entity> Left;

        /// <summary>An entity has come into view.</summary>
        public event Action<Entity> Entered;

        /// <summary>An entity has changed.</summary>
        public event Action<Entity> Updated;

        /// <summary>Something has happened in the world.</summary>
        public event Action<WorldEvent> EventReceived;

        /// <summary>The mirror holds a new frame.</summary>
        public event Action<Frame> FrameApplied;

        /// <summary>An input or a selection was refused. The stream goes on.</summary>
        public event Action<ThrongException> Refused;

        /// <summary>The connection is lost, and the client is about to reconnect.</summary>
        public event Action<ThrongException> Disconnected;

        /// <summary>Frames come again, from the node of this name.</summary>
        public event Action<string> Reconnected;

        /// <summary>The client has ended for this reason. Dispose does not raise it.</summary>
        public event Action<ThrongException> Closed;

        /// <summary>Lets predictors take a frame before any handler sees it.</summary>
        internal event Action<Frame> Reconciling;

        /// <summary>The copy of the view. It is the same object for the client's whole life.</summary>
        public Mirror Mirror { get; } = new Mirror();

        /// <summary>Gives the tick to draw at.</summary>
        public Clock Clock { get; } = new Clock();

        /// <summary>How far the client has got.</summary>
        public ClientState State { get; private set; }

        /// <summary>Why it has ended, or null.</summary>
        public ThrongException Error { get; private set; }

        /// <summary>The ID of the entity that the player controls, or 0.</summary>
        public ulong EntityId { get; private set; }

        /// <summary>The entity that the player controls, or null.</summary>
        public Entity Entity => Mirror.Find(EntityId);

        /// <summary>The name of the node that the client is, or was last, connected to.</summary>
        public string Node { get; private set; } = "";

        /// <summary>How many inputs have been sent and not yet seen applied.</summary>
        public int Pending => inputs.Pending.Count;

        internal Func<double> Now { get; }

        /// <summary>
        /// Applies the frames that have arrived, raises the events, and keeps the connection going. It never blocks.
        /// If a handler throws, the rest of the frame is still reported, and then Poll throws that exception.
        /// </summary>
        /// <returns>The number of frames.</returns>
        public int Poll()
        {
            if (polling)
            {
                throw new InvalidOperationException("a handler cannot call Poll");
            }
            int frames = 0;
            polling = true;
            try
            {
                Advance(ref frames);
            }
            catch (ThrongException e)
            {
                Fail(e);
            }
            finally
            {
                polling = false;
            }
            ExceptionDispatchInfo failure = handlerFailure;
            handlerFailure = null;
            failure?.Throw();
            return frames;
        }

        /// <summary>Polls until there has been a frame, the client has ended, or the time is over. It is for programs without a game loop.</summary>
        /// <returns>The number of frames.</returns>
        public int Poll(TimeSpan wait)
        {
            double deadline = Now() + wait.TotalSeconds;
            while (true)
            {
                int frames = Poll();
                double left = deadline - Now();
                if (frames > 0 || State == ClientState.Closed || left <= 0)
                {
                    return frames;
                }
                link.Wait(TimeSpan.FromMilliseconds(Math.Ceiling(1000 * Math.Min(left, WaitSliceSeconds))));
            }
        }

        /// <summary>Changes the selection in place. It may be called at any rate; the latest wins. If the node refuses it, the old one stays.</summary>
        /// <exception cref="ArgumentException">The selection is too long.</exception>
        public void Select(Selection selection) => selections.Change(selection ?? throw new ArgumentNullException(nameof(selection)));

        /// <summary>Sends a player's input. It is applied once, even across a reconnection.</summary>
        /// <param name="input">The input.</param>
        /// <param name="seenTick">The tick that the player was drawing, with its fraction. The default is the mirror's tick.</param>
        /// <returns>Its sequence, to compare with <see cref="Frame.Applied"/>; or 0, and nothing is sent, while MaxPending inputs are pending.</returns>
        /// <exception cref="ArgumentException">The world has no such input, or a value does not fit.</exception>
        /// <exception cref="InvalidOperationException">The client is not a player, has had no frame yet, or has ended.</exception>
        public ulong Send<T>(T input, double? seenTick = null)
            where T : IWritable
        {
            Declaration type = InputType(input.Name);
            double seen = seenTick ?? Mirror.Tick;
            if (seen is not (>= 0 and < long.MaxValue))
            {
                throw new ArgumentOutOfRangeException(nameof(seenTick), seen, "it is not a tick");
            }
            if (Pending >= MaxPending)
            {
                return 0;
            }
            PendingInput pending = inputs.Rent();
            input.Write(pending.Start(type));
            pending.Sequence = inputs.Sequence + 1;
            pending.SeenTick = (ulong)seen;
            pending.SeenFraction = (ulong)(seen % 1 * 256);
            if (type.Layout.Size > MaxMessageBytes / 2 && pending.Encode(writer).Count > MaxMessageBytes)
            {
                throw new ArgumentException($"a message has at most {MaxMessageBytes} bytes, not {writer.Count}");
            }
            inputs.Add(pending);
            Transmit(pending);
            return pending.Sequence;
        }

        /// <summary>Sends a player's input by its name and its value as JSON. Null gives all defaults. It is otherwise like the other Send.</summary>
        public ulong Send(string name, JsonTree value = null, double? seenTick = null) => Send(new JsonInput(name, value), seenTick);

        /// <summary>Asks to end the player's session once its inputs are applied. The client then closes with the reason "left".</summary>
        public void Leave()
        {
            leaving = true;
            if (link.Welcomed)
            {
                link.Command("leave", true);
            }
        }

        /// <summary>Ends the subscription. A player's session goes on for its grace period.</summary>
        public void Dispose()
        {
            link.Dispose();
            State = ClientState.Closed;
            Error ??= new ThrongException("canceled", "the client is closed");
        }

        internal bool IsPending(ulong sequence) => inputs.IndexOf(sequence) >= 0;

        private static Func<string, ISocket> Dialer(ClientOptions options)
        {
            var configure = (options ?? throw new ArgumentNullException(nameof(options))).ConfigureSocket;
            return address => new PolledSocket(address, configure);
        }

        private Declaration InputType(string name) =>
            State == ClientState.Closed ? throw new InvalidOperationException("the client has ended: " + Error.Message, Error)
            : State == ClientState.Connecting ? throw new InvalidOperationException("the client has had no frame yet")
            : EntityId == 0 ? throw new InvalidOperationException("only a player sends inputs this way; connect with the token that Admit returns")
            : Schema.Find(schema.Inputs, name) ?? throw new ArgumentException($"the world has no player input named \"{name}\"");

        private void Transmit(PendingInput input)
        {
            if (link.Welcomed)
            {
                inputs.Sent = input.Sequence;
                link.Send(input.Encode(writer));
            }
        }

        private void Advance(ref int frames)
        {
            if (State != ClientState.Closed && link.Connect(Now()) is string token)
            {
                Subscribe(token);
            }
            for (int i = 0; i < MaxMessagesPerPoll && handlerFailure == null && link.Receive(Now()) is Packet packet; i++)
            {
                if (packet.IsText)
                {
                    Hear(packet);
                }
                else if (!link.Welcomed)
                {
                    throw ThrongException.Malformed("it comes before the welcome");
                }
                else if (Mirror.Receive(packet.Data, 0, packet.Count) is Frame frame)
                {
                    Apply(frame, packet.ArrivedAt);
                    frames++;
                }
            }
            if (link.Welcomed && selections.TakeDue(Now()) is Selection selection)
            {
                link.Command("select", selection.ToJson());
            }
        }

        private void Subscribe(string token)
        {
            inputs.NoteToken(token);
            var request = new JsonTree
            {
                ["token"] = token,
                ["encoding"] = exact ? "ENCODING_COMPACT_EXACT" : "ENCODING_COMPACT",
                ["selection"] = selections.Taken.ToJson(),
                ["parts"] = true,
                ["seenTick"] = Mirror.Tick,
                ["seenHistory"] = Mirror.History,
                ["seenWorld"] = seenWorld,
            };
            link.Send(new JsonTree { ["subscribe"] = request });
        }

        private void Hear(Packet packet)
        {
            JsonTree message;
            try
            {
                message = JsonTree.Parse(Encoding.UTF8.GetString(packet.Data, 0, packet.Count));
            }
            catch (FormatException e)
            {
                throw new ThrongException("data_loss", "malformed message: " + e.Message, cause: e);
            }
            if (message["closed"] is { Kind: JsonKind.Object } closed)
            {
                throw ThrongException.From(closed);
            }
            if (message["welcome"] is { Kind: JsonKind.Object } welcome)
            {
                Resume(welcome);
            }
            if (message["refusal"] is { Kind: JsonKind.Object } refusal)
            {
                inputs.Refuse(refusal["sequence"].AsUInt64());
                selections.Refuse(refusal["revision"].AsUInt64());
                Raise(Refused, ThrongException.From(refusal));
            }
        }

        /// <summary>Takes a connection's welcome, and sends again all that may have been lost.</summary>
        private void Resume(JsonTree welcome)
        {
            var refusals = new List<ThrongException>();
            bool newWorld = welcome["world"].AsString() != world;
            bool newSchema = newWorld || welcome["schema"].AsString() != schema?.Text;
            if (newWorld)
            {
                inputs.Pending.Clear();
            }
            inputs.EnterSession(refusals);
            if (newSchema)
            {
                schema = Schema.Parse(welcome["schema"].AsString());
                inputs.Repack(schema, refusals);
            }
            Mirror.Resume(newSchema ? schema : null);
            (world, Node, EntityId) = (welcome["world"].AsString(), welcome["node"].AsString(), welcome["entity"].AsUInt64());
            inputs.Sequence = Math.Max(inputs.Sequence, welcome["received"].AsUInt64());
            link.Welcomed = true;
            selections.Resume();
            inputs.Pending.ForEach(Transmit);
            if (leaving)
            {
                Leave();
            }
            foreach (ThrongException refusal in refusals)
            {
                Raise(Refused, refusal);
            }
        }

        private void Apply(Frame frame, double arrivedAt)
        {
            Schema before = Mirror.Schema;
            bool resumed = State == ClientState.Reconnecting;
            selections.Acknowledge(frame.Revision);
            Mirror.SetSelection(selections.Taken);
            Mirror.Decode();
            frame.Applied = inputs.Acknowledge(frame.Applied);
            frame.Current = selections.Current;
            frame.EventsMissed |= resumed;
            Clock.TickRate = schema.TickRate;
            Clock.Observe(frame.Tick, arrivedAt);
            link.NoteFrame(Now());
            (State, seenWorld) = (ClientState.Connected, world);

            Raise(Reconciling, frame);
            Raise(before != schema ? SchemaChanged : null, schema);
            Raise(resumed ? Reconnected : null, Node);
            RaiseEach(Left, frame.Left);
            RaiseEach(Entered, frame.Entered);
            RaiseEach(Updated, frame.Updated);
            RaiseEach(EventReceived, frame.Events);
            Raise(FrameApplied, frame);
        }

        private void Fail(ThrongException error)
        {
            if (!link.Retry(error, Now()))
            {
                (State, Error) = (ClientState.Closed, error);
                Raise(Closed, error);
            }
            else if (State == ClientState.Connected)
            {
                State = ClientState.Reconnecting;
                Raise(Disconnected, error);
            }
        }

        private void RaiseEach<T>(Action<T> handlers, ReadOnlyList<T> values)
        {
            for (int i = 0; handlers != null && i < values.Count; i++)
            {
                Raise(handlers, values[i]);
            }
        }

        private void Raise<T>(Action<T> handlers, T value)
        {
            try
            {
                handlers?.Invoke(value);
            }
            catch (Exception e)
            {
                handlerFailure ??= ExceptionDispatchInfo.Capture(e);
            }
        }
    }
}
