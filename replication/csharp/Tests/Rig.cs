using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Threading.Tasks;

namespace Throng.Tests
{
    /// <summary>A socket whose other end is the test.</summary>
    internal sealed class ScriptedSocket : ISocket
    {
        public readonly Queue<Packet> Waiting = new Queue<Packet>();
        public readonly List<JsonTree> Texts = new List<JsonTree>();
        public readonly List<(ulong Sequence, ulong Tick, ulong Fraction, string Packed)> Inputs = new List<(ulong, ulong, ulong, string)>();
        public string Address;
        public bool Lost, Disposed, Deaf;

        public bool Opened { get; set; } = true;

        public double HeardAt { get; set; }

        public void Send(ArraySegment<byte> message, bool isText)
        {
            if (isText)
            {
                Texts.Add(JsonTree.Parse(Encoding.UTF8.GetString(message.ToArray())));
            }
            else if (!Deaf)
            {
                NoteInput(message.ToArray());
            }
        }

        public Packet Receive() => Waiting.Count > 0 ? Waiting.Dequeue() : Lost ? throw ThrongException.Unavailable("lost") : null;

        public void Wait(TimeSpan time) => throw new InvalidOperationException("nothing can come while the test waits");

        public void Dispose() => Disposed = true;

        private void NoteInput(byte[] request)
        {
            var fields = new ProtoReader(request, 0, request.Length);
            for (int depth = 0; depth < 2; depth++, fields = fields.Message)
            {
                Check.That(fields.Next() && fields.Field == 2, "a binary message is an input");
            }
            var numbers = new ulong[7];
            string packed = null;
            while (fields.Next())
            {
                numbers[fields.Field] = fields.Number;
                packed = fields.Field == 5 ? BitConverter.ToString(request.Skip(fields.Start).Take(fields.Count).ToArray()) : packed;
            }
            Inputs.Add((numbers[1], numbers[2], numbers[6], packed));
        }
    }

    /// <summary>A player's client whose sockets and time are the test's. The player is entity 7.</summary>
    internal sealed class Rig
    {
        public readonly List<ScriptedSocket> Sockets = new List<ScriptedSocket>();
        public readonly List<ThrongException> Refusals = new List<ThrongException>();
        public readonly Client Client;
        public Func<Task<string>> Refresh = () => Task.FromResult(Token(1));
        public double Now;

        public Rig(TimeSpan? patience = null)
        {
            var options = new ClientOptions { Addresses = { "a:1", "b:1" }, Refresh = _ => Refresh(), Patience = patience };
            Client = new Client(options, Dial, () => Now);
            Client.Refused += Refusals.Add;
        }

        public ScriptedSocket Socket => Sockets[Sockets.Count - 1];

        public static string Token(ulong session, ulong replaced = 0, ulong applied = 0)
        {
            var claims = new JsonTree { ["session"] = session, ["replaced"] = replaced, ["applied"] = applied, ["key"] = "???>>>" };
            return $"e30.{Convert.ToBase64String(Encoding.UTF8.GetBytes(claims.ToString())).TrimEnd('=').Replace('+', '-').Replace('/', '_')}.c2ln";
        }

        /// <summary>Dials, and sends a welcome and a full frame.</summary>
        public Rig Join(double x = 0, ulong tick = 10, ulong applied = 0, ulong history = 0, string schema = null, string world = "w", ulong received = 0)
        {
            Client.Poll();
            Tell("welcome", new JsonTree { ["node"] = Socket.Address, ["world"] = world, ["schema"] = schema ?? Golden.Schema.Text, ["entity"] = 7UL, ["received"] = received });
            Show(new FrameBuilder(tick).Full(history).Applied(applied).Enter(7, x));
            return this;
        }

        public void Tell(string kind, JsonTree message) => Deliver(Encoding.UTF8.GetBytes(new JsonTree { [kind] = message }.ToString()), true);

        public void Show(FrameBuilder frame) => Deliver(frame.Build(), false);

        public void Deliver(byte[] data, bool isText)
        {
            Socket.HeardAt = Now;
            Socket.Waiting.Enqueue(new Packet { Data = data, Count = data.Length, IsText = isText, ArrivedAt = Now });
            Client.Poll();
        }

        public void Pass(double seconds)
        {
            Now += seconds;
            Client.Poll();
        }

        public void Cut()
        {
            Socket.Lost = true;
            Pass(1);
        }

        private ISocket Dial(string address)
        {
            Sockets.Add(new ScriptedSocket { Address = address, HeardAt = Now });
            return Socket;
        }
    }
}
