using System.Collections;
using System.Collections.Generic;

namespace Throng
{
    /// <summary>A view of a list. A foreach over it allocates nothing.</summary>
    public readonly struct ReadOnlyList<T> : IReadOnlyList<T>
    {
        private readonly List<T> items;

        internal ReadOnlyList(List<T> items) => this.items = items;

        /// <inheritdoc/>
        public int Count => items.Count;

        /// <inheritdoc/>
        public T this[int index] => items[index];

        /// <summary>Goes through the items in order.</summary>
        public List<T>.Enumerator GetEnumerator() => items.GetEnumerator();

        IEnumerator<T> IEnumerable<T>.GetEnumerator() => items.GetEnumerator();

        IEnumerator IEnumerable.GetEnumerator() => items.GetEnumerator();
    }
}
