using System;
using System.Collections.Generic;
using System.Text;

namespace Throng
{
    /// <summary>Follows which of a client's selections the node has taken, and paces the changes.</summary>
    internal sealed class Selections
    {
        // This leaves room for a token in the 256 KiB that a node reads as one message.
        private const int MaxBytes = 248 << 10;
        private const int MaxUnanswered = 256;
        // A node takes 30 changes a second.
        private const double PeriodSeconds = 0.05;

        private readonly List<(uint Revision, Selection Selection)> unanswered = new List<(uint, Selection)>();
        private Selection unsent;
        private uint revision;
        private double sentAt = double.NegativeInfinity;

        public Selections(Selection first) => Taken = CheckedCopy(first);

        /// <summary>The last that a node has taken. A new connection asks for this one, since a later one might be refused.</summary>
        public Selection Taken { get; private set; }

        public bool Current => unsent == null && unanswered.Count == 0;

        public void Change(Selection selection) => unsent = CheckedCopy(selection);

        /// <summary>Returns the selection to send now, or null.</summary>
        public Selection TakeDue(double now)
        {
            Selection due = unsent;
            if (due == null || now - sentAt < PeriodSeconds || unanswered.Count >= MaxUnanswered)
            {
                return null;
            }
            (unsent, sentAt) = (null, now);
            unanswered.Add((++revision, due));
            return due;
        }

        public void Resume()
        {
            unsent ??= unanswered.Count > 0 ? unanswered[unanswered.Count - 1].Selection : null;
            unanswered.Clear();
            revision = 0;
        }

        public void Refuse(ulong refused) => unanswered.RemoveAll(sent => sent.Revision == refused);

        public void Acknowledge(uint shown)
        {
            while (unanswered.Count > 0 && unanswered[0].Revision <= shown)
            {
                Taken = unanswered[0].Selection;
                unanswered.RemoveAt(0);
            }
        }

        // A selection that is too long would end every connection that it is sent on.
        private static Selection CheckedCopy(Selection selection)
        {
            int size = Encoding.UTF8.GetByteCount(selection.ToJson().ToString());
            return size <= MaxBytes ? selection.Copy() : throw new ArgumentException($"the selection has {size} bytes, and the limit is {MaxBytes}");
        }
    }
}
