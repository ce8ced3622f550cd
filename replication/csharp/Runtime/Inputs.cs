using System;
using System.Collections.Generic;
using System.Text;

namespace Throng
{
    /// <summary>An input that has been sent and not yet seen applied.</summary>
    internal sealed class PendingInput
    {
        public ulong Sequence, SeenTick, SeenFraction;
        public Declaration Type;
        public byte[] Packed = Array.Empty<byte>();

        public ValueWriter Start(Declaration type)
        {
            Type = type;
            Bytes.Grow(ref Packed, type.Layout.Size);
            return ValueWriter.Start(type, Packed);
        }

        /// <summary>Writes it as a PlayRequest.</summary>
        public ArraySegment<byte> Encode(ProtoWriter writer)
        {
            int count = Type.Layout.Size;
            while (count > 0 && Packed[count - 1] == 0)
            {
                count--;
            }
            writer.Clear();
            if (SeenFraction != 0)
            {
                writer.Prepend(6, SeenFraction);
            }
            writer.Prepend(5, Packed, count);
            writer.Prepend(3, Type.Name);
            writer.Prepend(2, SeenTick);
            writer.Prepend(1, Sequence);
            writer.Nest(2); // Command.input
            writer.Nest(2); // PlayRequest.command
            return writer.Message;
        }
    }

    /// <summary>
    /// A player's pending inputs. It keeps each applied once when a new token brings a
    /// new session, which has no memory of what the old one received.
    /// </summary>
    internal sealed class Inputs
    {
        private readonly Stack<PendingInput> spare = new Stack<PendingInput>();
        // The session of the last connection, and that of the last token.
        private ulong session, nextSession;
        // The last input that the session applied, once a token has said that it was replaced.
        private ulong? appliedWhenReplaced;
        // The last input that an earlier session has dealt with.
        private ulong settled;

        public List<PendingInput> Pending { get; } = new List<PendingInput>();

        /// <summary>The last sequence that was given out.</summary>
        public ulong Sequence { get; set; }

        /// <summary>The last input that a connection has carried.</summary>
        public ulong Sent { get; set; }

        public PendingInput Rent() => spare.Count > 0 ? spare.Pop() : new PendingInput();

        public void Add(PendingInput input)
        {
            input.Sequence = ++Sequence;
            Pending.Add(input);
        }

        public int IndexOf(ulong sequence)
        {
            int i = Pending.Count - 1;
            while (i >= 0 && Pending[i].Sequence != sequence)
            {
                i--;
            }
            return i;
        }

        public void Refuse(ulong sequence) => Pending.RemoveAll(input => input.Sequence == sequence);

        /// <summary>Drops the inputs that a frame covers, and returns the last that any session has applied.</summary>
        public ulong Acknowledge(ulong applied)
        {
            applied = Math.Max(applied, settled);
            while (Pending.Count > 0 && Pending[0].Sequence <= applied)
            {
                spare.Push(Pending[0]);
                Pending.RemoveAt(0);
            }
            return applied;
        }

        /// <summary>Reads what a token says about its session. Checking it is left to the node.</summary>
        public void NoteToken(string token)
        {
            JsonTree claims = ClaimsOf(token);
            nextSession = claims["session"].AsUInt64();
            if (session != 0 && claims["replaced"].AsUInt64() == session)
            {
                appliedWhenReplaced = claims["applied"].AsUInt64();
            }
        }

        /// <summary>Keeps only the inputs that no earlier session can have applied, and refuses those whose fate is not known.</summary>
        public void EnterSession(List<ThrongException> refusals)
        {
            if (nextSession == session)
            {
                return;
            }
            ulong last = appliedWhenReplaced ?? Sent;
            foreach (PendingInput input in Pending)
            {
                if (appliedWhenReplaced == null && input.Sequence <= last)
                {
                    refusals.Add(new ThrongException("aborted", "the session ended, and may or may not have applied this input", "over", input.Sequence));
                }
            }
            settled = Acknowledge(last);
            (session, appliedWhenReplaced, Sent) = (nextSession, null, 0);
        }

        /// <summary>Takes the inputs to the types of a new schema, by name. It refuses those that do not fit.</summary>
        public void Repack(Schema schema, List<ThrongException> refusals)
        {
            foreach (PendingInput input in Pending.ToArray())
            {
                JsonTree value = new Value(input.Type.Layout, input.Packed, 0, input.Packed.Length).ToJson();
                try
                {
                    input.Start(Schema.Find(schema.Inputs, input.Type.Name) ?? throw new ArgumentException("it is gone")).SetJson(value, true);
                }
                catch (ArgumentException e)
                {
                    string message = $"the world has a new schema, and may or may not have applied input \"{input.Type.Name}\" before: {e.Message}";
                    refusals.Add(new ThrongException("aborted", message, sequence: input.Sequence));
                    Pending.Remove(input);
                }
            }
        }

        private static JsonTree ClaimsOf(string token)
        {
            string[] parts = token.Split('.');
            string claims = parts.Length == 3 ? parts[1].Replace('-', '+').Replace('_', '/') : "";
            try
            {
                return JsonTree.Parse(Encoding.UTF8.GetString(Convert.FromBase64String(claims.PadRight((claims.Length + 3) / 4 * 4, '='))));
            }
            catch (FormatException)
            {
                return JsonTree.Null;
            }
        }
    }
}
